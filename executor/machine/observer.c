#include "executor/machine/observer.h"
Status observer_start(Run *run) {
  (void)run;
  return STATUS_OK;
}
void observer_finish(Run *run) {
  (void)run;
}
Status observer_mark(Machine *machine, const Instruction *mark) {
  (void)machine;
  (void)mark;
  return STATUS_OK;
}
void observer_note_sharing(const Machine *machine, int64_t items) {
  (void)machine;
  (void)items;
}
