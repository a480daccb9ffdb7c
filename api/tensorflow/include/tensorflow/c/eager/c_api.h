/* Running one op at a time, on handles that each hold a tensor. Every call finishes before it
 * returns, on the CPU. A context holds the variables, and must outlive its ops. */
#ifndef TENSORFLOW_C_EAGER_C_API_H_
#define TENSORFLOW_C_EAGER_C_API_H_

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
typedef struct TFE_Op TFE_Op;

/* There is one device, so all of these come to the same. */
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,
  TFE_DEVICE_PLACEMENT_WARN = 1,
  TFE_DEVICE_PLACEMENT_SILENT = 2,
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3
} TFE_ContextDevicePlacementPolicy;

TFE_ContextOptions *TFE_NewContextOptions(void);
void TFE_DeleteContextOptions(TFE_ContextOptions *options);
void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t length,
                                 TF_Status *status);
void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enabled);
void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions *options,
                                                TFE_ContextDevicePlacementPolicy policy);

TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status);
void TFE_DeleteContext(TFE_Context *context);
TF_DeviceList *TFE_ContextListDevices(TFE_Context *context, TF_Status *status);
void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context *context,
                                                    TFE_ContextDevicePlacementPolicy policy);
TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context *context);

/* Forgets what was compiled. Each seeded random op starts its stream again. */
void TFE_ContextClearCaches(TFE_Context *context);

/* A context keeps a copy of a function, whose name may then be executed or named in an attribute.
 */
void TFE_ContextAddFunction(TFE_Context *context, TF_Function *function, TF_Status *status);
void TFE_ContextAddFunctionDef(TFE_Context *context, const char *proto, size_t length,
                               TF_Status *status);
unsigned char TFE_ContextHasFunction(TFE_Context *context, const char *name);
void TFE_ContextRemoveFunction(TFE_Context *context, const char *name, TF_Status *status);

/* These do nothing. */
void TFE_ContextStartStep(TFE_Context *context);
void TFE_ContextEndStep(TFE_Context *context);
void TFE_ContextEnableRunMetadata(TFE_Context *context);
void TFE_ContextDisableRunMetadata(TFE_Context *context);

/* These report TF_UNIMPLEMENTED. */
void TFE_ContextExportRunMetadata(TFE_Context *context, TF_Buffer *buffer, TF_Status *status);
void TFE_ContextSetServerDef(TFE_Context *context, int keep_alive_seconds, const void *proto,
                             size_t length, TF_Status *status);

/* A handle keeps a copy of the tensor, and resolving it gives the caller another. */
TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status);
TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status);
void TFE_DeleteTensorHandle(TFE_TensorHandle *handle);

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle);
int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status);
int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int axis, TF_Status *status);
int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *handle, TF_Status *status);
const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status);
const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle, TF_Status *status);
TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *handle, TFE_Context *context,
                                               const char *device, TF_Status *status);
TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *handle, TF_Status *status);

/* The shape of a tensor on its device, which here is simply its shape. */
TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *handle, TF_Status *status);
void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *info);
int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *info);
int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *info, int axis);

/* `name` is that of an op or of a function. An input settles its own type attribute. */
TFE_Op *TFE_NewOp(TFE_Context *context, const char *name, TF_Status *status);
void TFE_DeleteOp(TFE_Op *op);
void TFE_OpSetDevice(TFE_Op *op, const char *device, TF_Status *status);
void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status);
void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int count, TF_Status *status);

void TFE_OpSetAttrString(TFE_Op *op, const char *name, const void *value, size_t length);
void TFE_OpSetAttrStringList(TFE_Op *op, const char *name, const void *const *values,
                             const size_t *lengths, int count);
void TFE_OpSetAttrInt(TFE_Op *op, const char *name, int64_t value);
void TFE_OpSetAttrIntList(TFE_Op *op, const char *name, const int64_t *values, int count);
void TFE_OpSetAttrFloat(TFE_Op *op, const char *name, float value);
void TFE_OpSetAttrFloatList(TFE_Op *op, const char *name, const float *values, int count);
void TFE_OpSetAttrBool(TFE_Op *op, const char *name, unsigned char value);
void TFE_OpSetAttrBoolList(TFE_Op *op, const char *name, const unsigned char *values, int count);
void TFE_OpSetAttrType(TFE_Op *op, const char *name, TF_DataType value);
void TFE_OpSetAttrTypeList(TFE_Op *op, const char *name, const TF_DataType *values, int count);
void TFE_OpSetAttrShape(TFE_Op *op, const char *name, const int64_t *dims, int rank,
                        TF_Status *status);
void TFE_OpSetAttrShapeList(TFE_Op *op, const char *name, const int64_t **dims, const int *ranks,
                            int count, TF_Status *status);
void TFE_OpSetAttrTensor(TFE_Op *op, const char *name, TF_Tensor *value, TF_Status *status);
void TFE_OpSetAttrFunction(TFE_Op *op, const char *name, const TFE_Op *value);
void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *name, const char *value, size_t length);
void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *name, const TFE_Op **values, int count);

/* What these give lives as long as the op. The lengths can be asked once it is fully described. */
const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status);
const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status);
TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status);
int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status);
TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status);
int TFE_OpGetInputLength(TFE_Op *op, const char *name, TF_Status *status);
int TFE_OpGetOutputLength(TFE_Op *op, const char *name, TF_Status *status);
TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *name, unsigned char *is_list,
                              TF_Status *status);
TF_AttrType TFE_OpNameGetAttrType(TFE_Context *context, const char *op, const char *name,
                                  unsigned char *is_list, TF_Status *status);

/* `*count` is the room in `results`, and then the number of handles that the caller owns there. */
void TFE_Execute(TFE_Op *op, TFE_TensorHandle **results, int *count, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
