/* Finds the restore op of a graph that came without a SaverDef to name it. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_SAVER_H
#define WHORL_COMPAT_FILES_CHECKPOINT_SAVER_H

#include "compat/files/model.h"

/* Sets the model's `restore_feed` and `restore_op`, if its graph holds what a Saver builds.
 * The model's checkpoint, if it has one, decides between several. */
MUST_CHECK Status saver_find(Model *model);

#endif
