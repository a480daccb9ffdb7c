#include "executor/native/source.h"

void print_chains(Source *source, const Procedure *procedure) {
  (void)source;
  (void)procedure;
}
