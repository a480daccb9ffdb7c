/* What the process offers: its one device and its ops. The calls for what it lacks are here too,
 * since the bindings for Rust and Go link them whether or not a program calls them. */
#include <unistd.h>

#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

const char CPU_DEVICE_NAME[] = "/job:localhost/replica:0/task:0/device:CPU:0";

struct TF_DeviceList {
  int count;
};

static TF_DeviceList all_devices = {1};

TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status) {
  (void)session;
  report(status, STATUS_OK);
  return &all_devices;
}

void TF_DeleteDeviceList(TF_DeviceList *list) {
  (void)list;
}

int TF_DeviceListCount(const TF_DeviceList *list) {
  return list->count;
}

static bool has_device(const TF_DeviceList *list, int index, TF_Status *status) {
  bool exists = list && index >= 0 && index < list->count;
  return report(status, exists ? STATUS_OK : status_invalid("there is no device %d", index));
}

const char *TF_DeviceListName(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? CPU_DEVICE_NAME : NULL;
}

const char *TF_DeviceListType(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? "CPU" : NULL;
}

int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)
                                         : -1;
}

uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index, TF_Status *status) {
  return has_device(list, index, status) ? (uint64_t)getpid() : 0;
}

TF_Buffer *TF_GetAllOpList(void) {
  TF_Buffer *buffer = TF_NewBuffer();
  Buffer bytes = {0};
  if (!report_bytes(NULL, op_list_encode(&bytes), &bytes, buffer)) {
    TF_DeleteBuffer(buffer);
    return NULL;
  }
  return buffer;
}

static void report_lack(TF_Status *status, const char *what) {
  report(status, status_error(CODE_UNIMPLEMENTED, "Whorl has no %s", what));
}

TF_Library *TF_LoadLibrary(const char *path, TF_Status *status) {
  (void)path;
  report_lack(status, "plug-ins");
  return NULL;
}

TF_Buffer TF_GetOpList(TF_Library *library) {
  (void)library;
  return (TF_Buffer){0};
}

void TF_DeleteLibraryHandle(TF_Library *library) {
  (void)library;
}

TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status) {
  report_lack(status, "registry of kernels");
  return NULL;
}

TF_Buffer *TF_GetRegisteredKernelsForOp(const char *op, TF_Status *status) {
  (void)op;
  return TF_GetAllRegisteredKernels(status);
}
