/* Loads a binary GraphDef with TensorFlow's C API and runs it once, for start_up.py:
 *
 *   run_once MODEL [--feed NAME FILE.npy DTYPE_NUMBER SIZE,SIZE...]... [--fetch NAME]... */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

enum { MOST_TENSORS = 64, MOST_AXES = 16 };

typedef struct {
  TF_Output names[MOST_TENSORS];
  TF_Tensor *values[MOST_TENSORS];
  int count;
} Tensors;

static void require(bool holds, const char *problem) {
  if (!holds) {
    fprintf(stderr, "run_once: %s\n", problem);
    exit(1);
  }
}

static void require_success(const TF_Status *status) {
  require(TF_GetCode(status) == TF_OK, TF_Message(status));
}

/* Reads the last `size` bytes, which in a .npy file are its elements. */
static void read_tail(FILE *file, void *data, size_t size) {
  require(fseek(file, -(long)size, SEEK_END) == 0 && fread(data, 1, size, file) == size,
          "a file is too short");
  fclose(file);
}

static FILE *open_file(const char *path) {
  FILE *file = fopen(path, "rb");
  require(file, "a file is missing");
  return file;
}

static void import_model(TF_Graph *graph, const char *path, TF_Status *status) {
  FILE *file = open_file(path);
  fseek(file, 0, SEEK_END);
  long size = ftell(file);
  void *data = size > 0 ? malloc((size_t)size) : NULL;
  require(data, "the model cannot be read");
  read_tail(file, data, (size_t)size);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &(TF_Buffer){data, (size_t)size, NULL}, options, status);
  require_success(status);
  free(data);
}

static TF_Tensor *read_array(const char *path, TF_DataType dtype, char *shape) {
  int64_t sizes[MOST_AXES];
  int rank = 0;
  size_t bytes = TF_DataTypeSize(dtype);
  require(bytes > 0, "only numbers can be fed");
  for (char *size = strtok(shape, ","); size && rank < MOST_AXES; size = strtok(NULL, ",")) {
    sizes[rank] = strtol(size, NULL, 10);
    bytes *= (size_t)sizes[rank++];
  }
  TF_Tensor *tensor = TF_AllocateTensor(dtype, sizes, rank, bytes);
  read_tail(open_file(path), TF_TensorData(tensor), bytes);
  return tensor;
}

static void add_tensor(Tensors *tensors, TF_Graph *graph, char *name, TF_Tensor *value) {
  TF_Operation *node = TF_GraphOperationByName(graph, strtok(name, ":"));
  const char *output = strtok(NULL, ":");
  require(node && tensors->count < MOST_TENSORS, "a name is unknown, or there are too many");
  tensors->names[tensors->count] = (TF_Output){node, output ? (int)strtol(output, NULL, 10) : 0};
  tensors->values[tensors->count++] = value;
}

int main(int argument_count, char **arguments) {
  require(argument_count > 1, "which model?");
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  import_model(graph, arguments[1], status);
  Tensors feeds = {0};
  Tensors fetches = {0};
  for (int next = 2; next < argument_count;) {
    char **words = arguments + next;
    bool is_feed = strcmp(words[0], "--feed") == 0;
    next += is_feed ? 5 : 2;
    require(next <= argument_count, "the last option is incomplete");
    if (is_feed) {
      TF_DataType dtype = (TF_DataType)strtol(words[3], NULL, 10);
      add_tensor(&feeds, graph, words[1], read_array(words[2], dtype, words[4]));
    } else {
      add_tensor(&fetches, graph, words[1], NULL);
    }
  }
  TF_Session *session = TF_NewSession(graph, TF_NewSessionOptions(), status);
  require_success(status);
  TF_SessionRun(session, NULL, feeds.names, feeds.values, feeds.count, fetches.names,
                fetches.values, fetches.count, NULL, 0, NULL, status);
  require_success(status);
  return 0;
}
