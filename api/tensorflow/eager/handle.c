/* Handles. Their tensors never change, so a copy of one is another reference to it. */
#include "api/tensorflow/eager/eager.h"

TFE_TensorHandle *handle_create(Tensor *tensor, TF_Status *status) {
  TFE_TensorHandle *handle;
  if (!report(status, HEAP_NEW(&handle, 1))) {
    tensor_release(tensor);
    return NULL;
  }
  *handle = (TFE_TensorHandle){1, tensor};
  return handle;
}

TFE_TensorHandle *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status) {
  Tensor *copy;
  return report(status, tensor_keep(tensor, &copy)) ? handle_create(copy, status) : NULL;
}

void TFE_DeleteTensorHandle(TFE_TensorHandle *handle) {
  if (handle && atomic_fetch_sub(&handle->references, 1) == 1) {
    tensor_release(handle->tensor);
    memory_free(handle);
  }
}

bool is_handle(const TFE_TensorHandle *handle, TF_Status *status) {
  report(status, handle ? STATUS_OK : status_invalid("the handle is NULL"));
  return handle != NULL;
}

TF_Tensor *TFE_TensorHandleResolve(TFE_TensorHandle *handle, TF_Status *status) {
  TF_Tensor *tensor = NULL;
  if (is_handle(handle, status)) {
    report(status, tensor_hand_over(tensor_retain(handle->tensor), &tensor));
  }
  return tensor;
}

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle *handle) {
  return (TF_DataType)handle->tensor->dtype;
}

int TFE_TensorHandleNumDims(TFE_TensorHandle *handle, TF_Status *status) {
  return is_handle(handle, status) ? handle->tensor->shape.rank : -1;
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle *handle, int axis, TF_Status *status) {
  if (!is_handle(handle, status) ||
      !report(status, shape_axis(axis, handle->tensor->shape.rank, &axis))) {
    return -1;
  }
  return handle->tensor->shape.dims[axis];
}

const char *TFE_TensorHandleDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
  return is_handle(handle, status) ? CPU_DEVICE_NAME : NULL;
}

const char *TFE_TensorHandleBackingDeviceName(TFE_TensorHandle *handle, TF_Status *status) {
  return TFE_TensorHandleDeviceName(handle, status);
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle *handle, TF_Status *status) {
  return is_handle(handle, status) ? handle->tensor->count : -1;
}

TFE_TensorHandle *TFE_TensorHandleCopySharingTensor(TFE_TensorHandle *handle, TF_Status *status) {
  if (is_handle(handle, status)) {
    atomic_fetch_add(&handle->references, 1);
  }
  return handle;
}

bool is_device(const char *name, TF_Status *status) {
  bool is_elsewhere = name && (strcasestr(name, "GPU") || strcasestr(name, "TPU") ||
                               (strcasestr(name, "CPU:") && !strcasestr(name, "CPU:0")) ||
                               (*name && *name != '/' && !strcasestr(name, "CPU")));
  return report(status, is_elsewhere ? status_invalid("there is no device '%s'", name) : STATUS_OK);
}

TFE_TensorHandle *TFE_TensorHandleCopyToDevice(TFE_TensorHandle *handle, TFE_Context *context,
                                               const char *device, TF_Status *status) {
  (void)context;
  return is_device(device, status) ? TFE_TensorHandleCopySharingTensor(handle, status) : NULL;
}

struct TFE_TensorDebugInfo {
  Shape shape;
};

TFE_TensorDebugInfo *TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle *handle, TF_Status *status) {
  TFE_TensorDebugInfo *info = NULL;
  if (is_handle(handle, status) && report(status, HEAP_NEW(&info, 1))) {
    info->shape = handle->tensor->shape;
  }
  return info;
}

void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo *info) {
  memory_free(info);
}

int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo *info) {
  return info->shape.rank;
}

int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo *info, int axis) {
  return axis >= 0 && axis < info->shape.rank ? info->shape.dims[axis] : -1;
}
