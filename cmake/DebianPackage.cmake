# CPack reads this as it makes the package. Only a run under mpirun loads the module that links MPI,
# so the package must not depend on that library.

find_program(shlibdeps dpkg-shlibdeps REQUIRED)
set(SHLIBDEPS_EXECUTABLE "${shlibdeps}" -xlibopenmpi3 -xlibopenmpi3t64 -xlibopenmpi40)
