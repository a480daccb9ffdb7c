#include "executor/native/loop.h"
bool native_loop_wants_team(const NativeLoop *loop) {
  return loop;
}
Status native_loop_run(const NativeLoop *loop, Machine *machine) {
  (void)loop;
  (void)machine;
  return STATUS_OK;
}
Status program_print_c(Buffer *buffer, const Program *program) {
  (void)buffer;
  (void)program;
  return STATUS_OK;
}
