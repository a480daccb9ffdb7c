/* The small values of the API: statuses, buffers and strings. */
#include "api/tensorflow/handles.h"

struct TF_Status {
  TF_Code code;
  Status message; /* Only its text counts. */
};

const char *TF_Version(void) {
  return "2.19.1";
}

TF_Status *TF_NewStatus(void) {
  return memory_allocate_zeroed(1, sizeof(TF_Status));
}

void TF_DeleteStatus(TF_Status *status) {
  if (status) {
    status_free(status->message);
    memory_free(status);
  }
}

bool report(TF_Status *status, Status result) {
  if (status) {
    status_free(status->message);
    *status = (TF_Status){(TF_Code)status_code(result), result};
  } else {
    status_free(result);
  }
  return result == STATUS_OK;
}

void TF_SetStatus(TF_Status *status, TF_Code code, const char *message) {
  report(status, code == TF_OK ? STATUS_OK : status_invalid("%s", message ? message : ""));
  status->code = code;
}

TF_Code TF_GetCode(const TF_Status *status) {
  return status->code;
}

const char *TF_Message(const TF_Status *status) {
  return status_message(status->message);
}

static void free_bytes(void *data, size_t length) {
  (void)length;
  memory_free(data);
}

TF_Buffer *TF_NewBuffer(void) {
  return memory_allocate_zeroed(1, sizeof(TF_Buffer));
}

TF_Buffer *TF_NewBufferFromString(const void *bytes, size_t length) {
  TF_Buffer *buffer = TF_NewBuffer();
  Buffer copy = {0};
  buffer_append(&copy, bytes, length);
  if (!report_bytes(NULL, STATUS_OK, &copy, buffer)) {
    TF_DeleteBuffer(buffer);
    return NULL;
  }
  return buffer;
}

void TF_DeleteBuffer(TF_Buffer *buffer) {
  if (buffer && buffer->data_deallocator) {
    buffer->data_deallocator((void *)buffer->data, buffer->length);
  }
  memory_free(buffer);
}

TF_Buffer TF_GetBuffer(TF_Buffer *buffer) {
  return *buffer;
}

bool report_bytes(TF_Status *status, Status result, Buffer *content, TF_Buffer *buffer) {
  if (!result) {
    result = buffer ? buffer_status(content) : status_out_of_memory();
  }
  if (!result && buffer->data) {
    result = status_invalid("the buffer to be filled is not empty");
  }
  if (result) {
    buffer_free(content);
  } else {
    *buffer = (TF_Buffer){content->data, content->size, free_bytes};
  }
  return report(status, result);
}

void TF_StringInit(TF_TString *string) {
  TF_TString_Init(string);
}

TF_TString_Type TF_StringGetType(const TF_TString *string) {
  return TF_TString_GetType(string);
}

size_t TF_StringGetSize(const TF_TString *string) {
  return TF_TString_GetSize(string);
}

size_t TF_StringGetCapacity(const TF_TString *string) {
  return TF_TString_GetCapacity(string);
}

const char *TF_StringGetDataPointer(const TF_TString *string) {
  return TF_TString_GetDataPointer(string);
}

void TF_StringDealloc(TF_TString *string) {
  TF_TString_Dealloc(string);
}

void TF_StringCopy(TF_TString *string, const char *text, size_t size) {
  TF_TString_Copy(string, text, size);
}

void TF_StringAssignView(TF_TString *string, const char *text, size_t size) {
  TF_TString_AssignView(string, text, size);
}
