# Runs at install time. The manual links to the examples and the headers where they lie in the
# checkout, and this points those links to where they have been installed.

cmake_path(ABSOLUTE_PATH manual_folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
file(GLOB pages "$ENV{DESTDIR}${manual_folder}/*.md")
foreach(page IN LISTS pages)
  file(READ "${page}" text)
  string(REPLACE "](../examples" "](examples" text "${text}")
  string(REPLACE "](../include" "](${to_headers}" text "${text}")
  string(REPLACE "](../api/tensorflow" "](${to_drop_in}" text "${text}")
  file(WRITE "${page}" "${text}")
endforeach()
