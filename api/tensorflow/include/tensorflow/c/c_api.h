/* The graph-mode part of TensorFlow's C API, as Whorl provides it.
 *
 * What a TF_New or TF_Allocate function makes, the matching TF_Delete frees; those accept NULL.
 * Operations belong to their graph. Any thread may use a graph or a session at any time. A buffer
 * that a call fills must be empty. A function that fills an array takes its length, and one that
 * returns a count returns how many there are. */
#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/c/tf_tstring.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The release of TensorFlow whose API this is. */
const char *TF_Version(void);

typedef struct TF_Graph TF_Graph;
typedef struct TF_Operation TF_Operation;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Session TF_Session;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Library TF_Library;

typedef struct TF_Input {
  TF_Operation *oper;
  int index;
} TF_Input;

typedef struct TF_Output {
  TF_Operation *oper;
  int index;
} TF_Output;

/* Graphs. One that is deleted lives on until its last session is. */

TF_Graph *TF_NewGraph(void);
void TF_DeleteGraph(TF_Graph *graph);

/* NULL if there is none. `*position` starts at 0. */
TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *name);
TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *position);

/* An unknown rank or size is -1. Setting a shape adds to what is known. */
int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status);
void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int rank,
                            TF_Status *status);
void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int rank,
                            TF_Status *status);

/* Rewires one input, which is how a loop's back edge is closed. */
void TF_UpdateEdge(TF_Graph *graph, TF_Output source, TF_Input target, TF_Status *status);

/* Whether the value depends on no feed and no state. If so the caller owns `*result`. */
unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result,
                                     TF_Status *status);

/* These fill a buffer with a GraphDef, a VersionDef and an OpDef. */
void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status);
void TF_GraphVersions(TF_Graph *graph, TF_Buffer *buffer, TF_Status *status);
void TF_GraphGetOpDef(TF_Graph *graph, const char *op, TF_Buffer *buffer, TF_Status *status);

/* Building an operation. The setters copy their arguments. */

TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op, const char *name);

/* Frees the description. Gives NULL, and leaves the graph as it was, if anything in it is wrong. */
TF_Operation *TF_FinishOperation(TF_OperationDescription *description, TF_Status *status);

void TF_AddInput(TF_OperationDescription *description, TF_Output input);
void TF_AddInputList(TF_OperationDescription *description, const TF_Output *inputs, int count);
void TF_AddControlInput(TF_OperationDescription *description, TF_Operation *input);

/* Kept for files. Everything runs on the CPU. */
void TF_SetDevice(TF_OperationDescription *description, const char *device);

void TF_SetAttrString(TF_OperationDescription *description, const char *name, const void *value,
                      size_t length);
void TF_SetAttrStringList(TF_OperationDescription *description, const char *name,
                          const void *const *values, const size_t *lengths, int count);
void TF_SetAttrInt(TF_OperationDescription *description, const char *name, int64_t value);
void TF_SetAttrIntList(TF_OperationDescription *description, const char *name,
                       const int64_t *values, int count);
void TF_SetAttrFloat(TF_OperationDescription *description, const char *name, float value);
void TF_SetAttrFloatList(TF_OperationDescription *description, const char *name,
                         const float *values, int count);
void TF_SetAttrBool(TF_OperationDescription *description, const char *name, unsigned char value);
void TF_SetAttrBoolList(TF_OperationDescription *description, const char *name,
                        const unsigned char *values, int count);
void TF_SetAttrType(TF_OperationDescription *description, const char *name, TF_DataType value);
void TF_SetAttrTypeList(TF_OperationDescription *description, const char *name,
                        const TF_DataType *values, int count);
void TF_SetAttrFuncName(TF_OperationDescription *description, const char *name, const char *value,
                        size_t length);
void TF_SetAttrShape(TF_OperationDescription *description, const char *name, const int64_t *dims,
                     int rank);
void TF_SetAttrShapeList(TF_OperationDescription *description, const char *name,
                         const int64_t *const *dims, const int *ranks, int count);
void TF_SetAttrTensorShapeProto(TF_OperationDescription *description, const char *name,
                                const void *proto, size_t length, TF_Status *status);
void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *description, const char *name,
                                    const void *const *protos, const size_t *lengths, int count,
                                    TF_Status *status);
void TF_SetAttrTensor(TF_OperationDescription *description, const char *name, TF_Tensor *value,
                      TF_Status *status);
void TF_SetAttrTensorList(TF_OperationDescription *description, const char *name,
                          TF_Tensor *const *values, int count, TF_Status *status);
void TF_SetAttrValueProto(TF_OperationDescription *description, const char *name, const void *proto,
                          size_t length, TF_Status *status);

/* Reading an operation. The type of a reference to a variable is its value's plus 100. */

const char *TF_OperationName(TF_Operation *operation);
const char *TF_OperationOpType(TF_Operation *operation);
const char *TF_OperationDevice(TF_Operation *operation);
void TF_OperationToNodeDef(TF_Operation *operation, TF_Buffer *buffer, TF_Status *status);

int TF_OperationNumInputs(TF_Operation *operation);
TF_Output TF_OperationInput(TF_Input input);
void TF_OperationAllInputs(TF_Operation *operation, TF_Output *inputs, int most);
TF_DataType TF_OperationInputType(TF_Input input);
int TF_OperationInputListLength(TF_Operation *operation, const char *name, TF_Status *status);

int TF_OperationNumOutputs(TF_Operation *operation);
TF_DataType TF_OperationOutputType(TF_Output output);
int TF_OperationOutputListLength(TF_Operation *operation, const char *name, TF_Status *status);
int TF_OperationOutputNumConsumers(TF_Output output);
int TF_OperationOutputConsumers(TF_Output output, TF_Input *consumers, int most);

int TF_OperationNumControlInputs(TF_Operation *operation);
int TF_OperationGetControlInputs(TF_Operation *operation, TF_Operation **inputs, int most);
int TF_OperationNumControlOutputs(TF_Operation *operation);
int TF_OperationGetControlOutputs(TF_Operation *operation, TF_Operation **outputs, int most);

typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size; /* -1 unless it is a list. */
  TF_AttrType type;
  int64_t total_size; /* The bytes of all its strings, or the ranks of all its shapes; else -1. */
} TF_AttrMetadata;

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *operation, const char *name,
                                            TF_Status *status);

/* No NUL is added to a string. The lists of strings and of shapes point into `storage`, which needs
 * `total_size` elements. The caller owns the tensors and the buffers that it receives. */
void TF_OperationGetAttrString(TF_Operation *operation, const char *name, void *value, size_t most,
                               TF_Status *status);
void TF_OperationGetAttrStringList(TF_Operation *operation, const char *name, void **values,
                                   size_t *lengths, int most, void *storage, size_t storage_size,
                                   TF_Status *status);
void TF_OperationGetAttrInt(TF_Operation *operation, const char *name, int64_t *value,
                            TF_Status *status);
void TF_OperationGetAttrIntList(TF_Operation *operation, const char *name, int64_t *values,
                                int most, TF_Status *status);
void TF_OperationGetAttrFloat(TF_Operation *operation, const char *name, float *value,
                              TF_Status *status);
void TF_OperationGetAttrFloatList(TF_Operation *operation, const char *name, float *values,
                                  int most, TF_Status *status);
void TF_OperationGetAttrBool(TF_Operation *operation, const char *name, unsigned char *value,
                             TF_Status *status);
void TF_OperationGetAttrBoolList(TF_Operation *operation, const char *name, unsigned char *values,
                                 int most, TF_Status *status);
void TF_OperationGetAttrType(TF_Operation *operation, const char *name, TF_DataType *value,
                             TF_Status *status);
void TF_OperationGetAttrTypeList(TF_Operation *operation, const char *name, TF_DataType *values,
                                 int most, TF_Status *status);
void TF_OperationGetAttrShape(TF_Operation *operation, const char *name, int64_t *dims, int most,
                              TF_Status *status);
void TF_OperationGetAttrShapeList(TF_Operation *operation, const char *name, int64_t **dims,
                                  int *ranks, int most, int64_t *storage, int storage_size,
                                  TF_Status *status);
void TF_OperationGetAttrTensorShapeProto(TF_Operation *operation, const char *name,
                                         TF_Buffer *buffer, TF_Status *status);
void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *operation, const char *name,
                                             TF_Buffer **buffers, int most, TF_Status *status);
void TF_OperationGetAttrTensor(TF_Operation *operation, const char *name, TF_Tensor **value,
                               TF_Status *status);
void TF_OperationGetAttrTensorList(TF_Operation *operation, const char *name, TF_Tensor **values,
                                   int most, TF_Status *status);
void TF_OperationGetAttrValueProto(TF_Operation *operation, const char *name, TF_Buffer *buffer,
                                   TF_Status *status);

/* Importing a GraphDef. Names in the options are the file's. */

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options);
void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options, const char *prefix);
void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *options,
                                              const char *device);

/* Whether a name, or the prefix, that the graph already has gets a number. */
void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *options,
                                              unsigned char enabled);
void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *options,
                                               unsigned char enabled);

/* These put something of the graph in the place of the file's tensor or control input. */
void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *options, const char *name,
                                             int index, TF_Output replacement);
void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *options,
                                                    const char *name, TF_Operation *replacement);

/* Makes all that is imported run after `operation`. */
void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *options,
                                                  TF_Operation *operation);

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *options, const char *name,
                                             int index);
void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *options,
                                                const char *name);
int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *options);
int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *options);

/* An op that Whorl lacks is imported all the same, and is an error only in a run that needs it. */
void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status);
void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                             const TF_ImportGraphDefOptions *options,
                                             TF_Output *outputs, int count, TF_Status *status);
TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph,
                                                            const TF_Buffer *graph_def,
                                                            const TF_ImportGraphDefOptions *options,
                                                            TF_Status *status);

/* The arrays belong to `results`. */
void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *count,
                                           TF_Output **outputs);
void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *count,
                                              TF_Operation ***operations);
void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results,
                                                        int *count, const char ***names,
                                                        int **indices);
void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results);

/* Loops. The caller builds in the two graphs, sets `cond_output`, `body_outputs` and `name`, and
 * then finishes or aborts, which frees all that is here. */

typedef struct TF_WhileParams {
  const int ninputs;
  TF_Graph *const cond_graph;
  const TF_Output *const cond_inputs;
  TF_Output cond_output;
  TF_Graph *const body_graph;
  const TF_Output *const body_inputs;
  TF_Output *const body_outputs;
  const char *name;
} TF_WhileParams;

TF_WhileParams TF_NewWhile(TF_Graph *graph, TF_Output *inputs, int count, TF_Status *status);
void TF_FinishWhile(const TF_WhileParams *loop, TF_Status *status, TF_Output *outputs);
void TF_AbortWhile(const TF_WhileParams *loop);

/* Sets `gradients` to the derivatives of the sum of `of` with respect to each of `wrt`. `seeds`, if
 * not NULL, weights each of `of`. Loops, branches and calls are differentiated, to any order. */
void TF_AddGradients(TF_Graph *graph, TF_Output *of, int of_count, TF_Output *wrt, int wrt_count,
                     TF_Output *seeds, TF_Status *status, TF_Output *gradients);
void TF_AddGradientsWithPrefix(TF_Graph *graph, const char *prefix, TF_Output *of, int of_count,
                               TF_Output *wrt, int wrt_count, TF_Output *seeds, TF_Status *status,
                               TF_Output *gradients);

/* Functions. */

/* A function of the given operations, or with a count of -1 of all but its inputs. `output_names`
 * may be NULL. `options` and `description` are ignored. */
TF_Function *TF_GraphToFunction(const TF_Graph *graph, const char *name, unsigned char appends_hash,
                                int operation_count, const TF_Operation *const *operations,
                                int input_count, const TF_Output *inputs, int output_count,
                                const TF_Output *outputs, const char *const *output_names,
                                const TF_FunctionOptions *options, const char *description,
                                TF_Status *status);
TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t length, TF_Status *status);
void TF_DeleteFunction(TF_Function *function);

const char *TF_FunctionName(TF_Function *function);
void TF_FunctionToFunctionDef(TF_Function *function, TF_Buffer *buffer, TF_Status *status);
void TF_FunctionSetAttrValueProto(TF_Function *function, const char *name, const void *proto,
                                  size_t length, TF_Status *status);
void TF_FunctionGetAttrValueProto(TF_Function *function, const char *name, TF_Buffer *buffer,
                                  TF_Status *status);

/* `gradient` may be NULL. A function may be added again, but not another of its name. */
void TF_GraphCopyFunction(TF_Graph *graph, const TF_Function *function, const TF_Function *gradient,
                          TF_Status *status);
int TF_GraphNumFunctions(TF_Graph *graph);

/* Gives the caller copies, and returns how many. */
int TF_GraphGetFunctions(TF_Graph *graph, TF_Function **functions, int most, TF_Status *status);

/* Sessions. Each has its own variables, and sees operations that are added later. */

TF_SessionOptions *TF_NewSessionOptions(void);
void TF_DeleteSessionOptions(TF_SessionOptions *options);

/* The only target is "", this process. */
void TF_SetTarget(TF_SessionOptions *options, const char *target);

/* Of a ConfigProto, `intra_op_parallelism_threads` and `operation_timeout_in_ms` count. */
void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t length, TF_Status *status);

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status);

/* Imports the model into `graph` and restores it. `meta_graph_def` may be NULL. */
TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *options,
                                         const TF_Buffer *run_options, const char *folder,
                                         const char *const *tags, int tag_count, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status);

/* Cancels the runs in progress, and refuses new ones. */
void TF_CloseSession(TF_Session *session, TF_Status *status);
void TF_DeleteSession(TF_Session *session, TF_Status *status);

/* The caller owns `results`, which are NULL after a failure. `run_options` and `run_metadata` are
 * ignored. */
void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *feeds,
                   TF_Tensor *const *values, int feed_count, const TF_Output *fetches,
                   TF_Tensor **results, int fetch_count, const TF_Operation *const *targets,
                   int target_count, TF_Buffer *run_metadata, TF_Status *status);

/* Devices. There is one, the CPU. */

TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status);
void TF_DeleteDeviceList(TF_DeviceList *list);
int TF_DeviceListCount(const TF_DeviceList *list);
const char *TF_DeviceListName(const TF_DeviceList *list, int index, TF_Status *status);
const char *TF_DeviceListType(const TF_DeviceList *list, int index, TF_Status *status);
int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index, TF_Status *status);
uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index, TF_Status *status);

/* An OpList of the ops that Whorl has. */
TF_Buffer *TF_GetAllOpList(void);

/* A partial run is set up with all that it will feed, fetch and run. Each call of TF_SessionPRun
 * then does a part, on what has been fed so far, and no operation runs twice. */

void TF_SessionPRunSetup(TF_Session *session, const TF_Output *feeds, int feed_count,
                         const TF_Output *fetches, int fetch_count,
                         const TF_Operation *const *targets, int target_count, const char **handle,
                         TF_Status *status);
void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *feeds,
                    TF_Tensor *const *values, int feed_count, const TF_Output *fetches,
                    TF_Tensor **results, int fetch_count, const TF_Operation *const *targets,
                    int target_count, TF_Status *status);
void TF_DeletePRunHandle(const char *handle);

/* Plug-ins and the registry of kernels. These link, but report TF_UNIMPLEMENTED. */

TF_Library *TF_LoadLibrary(const char *path, TF_Status *status);
TF_Buffer TF_GetOpList(TF_Library *library);
void TF_DeleteLibraryHandle(TF_Library *library);
TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status);
TF_Buffer *TF_GetRegisteredKernelsForOp(const char *op, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
