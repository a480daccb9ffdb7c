/* whorl._runner: the one part of the Python package that is too hot for ctypes. It runs a step on
 * Python's buffers and gives its results as NumPy arrays, with no copy either way. */
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <stdbool.h>
#include <string.h>

#include <whorl/whorl.h>

enum { MOST_AXES = 12 };

/* What `configure` was given. */
static PyObject *array_class;
static PyObject *dtypes;  /* A dict from type numbers to NumPy's types. */
static PyObject *convert; /* Takes a Tensor of any other type. */
static PyObject *fail;    /* Raises the status at an address. */

static PyTypeObject *tensor_class;

static void free_instance(PyObject *self) {
  PyObject *type = (PyObject *)Py_TYPE(self);
  PyObject_Free(self);
  Py_DECREF(type);
}

/* ---- Tensor: owns a whorl_tensor, and shows its bytes. ---- */

typedef struct {
  PyObject base;
  whorl_tensor *tensor;
  Py_ssize_t size;
} Tensor;

static PyObject *wrap(whorl_tensor *tensor, Py_ssize_t size) {
  Tensor *self = PyObject_New(Tensor, tensor_class);
  if (!self) {
    whorl_tensor_free(tensor);
    return NULL;
  }
  self->tensor = tensor;
  self->size = size;
  return (PyObject *)self;
}

static PyObject *tensor_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  (void)type, (void)keywords;
  PyObject *address;
  return PyArg_ParseTuple(arguments, "O!", &PyLong_Type, &address)
             ? wrap(PyLong_AsVoidPtr(address), 0)
             : NULL;
}

static void tensor_free(PyObject *self) {
  whorl_tensor_free(((Tensor *)self)->tensor);
  free_instance(self);
}

static PyObject *tensor_address(PyObject *self) {
  return PyLong_FromVoidPtr(((Tensor *)self)->tensor);
}

/* Read-only, since a result may be a constant's or a variable's own memory. */
static int tensor_buffer(PyObject *self, Py_buffer *view, int flags) {
  const Tensor *own = (Tensor *)self;
  return PyBuffer_FillInfo(view, self, (void *)whorl_tensor_data(own->tensor), own->size, 1, flags);
}

static PyObject *raise_status(whorl_status *status) {
  return PyObject_CallFunction(fail, "N", PyLong_FromVoidPtr(status));
}

/* An array that keeps the tensor's memory alive, or a NumPy scalar. */
static PyObject *to_numpy(const whorl_tensor *result) {
  whorl_tensor *tensor;
  whorl_status *status = whorl_tensor_copy(result, &tensor);
  if (status) {
    return raise_status(status);
  }
  PyObject *number = PyLong_FromLong(whorl_tensor_type(tensor));
  PyObject *entry = number ? PyDict_GetItem(dtypes, number) : NULL; /* The type and its size. */
  Py_XDECREF(number);
  if (!entry) {
    return PyObject_CallFunction(convert, "N", wrap(tensor, 0));
  }
  int32_t rank = whorl_tensor_rank(tensor);
  PyObject *owner =
      wrap(tensor, whorl_tensor_count(tensor) * PyLong_AsSsize_t(PyTuple_GetItem(entry, 1)));
  PyObject *shape = owner ? PyTuple_New(rank) : NULL;
  for (int32_t axis = 0; shape && axis < rank; axis++) {
    PyTuple_SetItem(shape, axis, PyLong_FromLongLong(whorl_tensor_size(tensor, axis)));
  }
  PyObject *array =
      shape && !PyErr_Occurred()
          ? PyObject_CallFunctionObjArgs(array_class, shape, PyTuple_GetItem(entry, 0), owner, NULL)
          : NULL;
  PyObject *value = array && rank == 0 ? PyObject_GetItem(array, shape) : Py_XNewRef(array);
  Py_XDECREF(array);
  Py_XDECREF(shape);
  Py_XDECREF(owner);
  return value;
}

/* ---- Runner: a step, and the names that its arguments feed. ---- */

/* What a traced function is specialised to. It has no padding, so memcmp compares it. */
typedef struct {
  int16_t type;
  int16_t is_number; /* One of Python's own, which adapts to the types that it meets. */
  int32_t rank;
  int64_t sizes[MOST_AXES];
} Form;

typedef struct {
  Form form;
  Py_buffer view; /* Held while the step runs, unless its `obj` is NULL. */
} Argument;

typedef struct {
  PyObject base;
  whorl_step *step;
  PyObject *names; /* A tuple of bytes. */
  Argument *arguments;
  int result_count;
  int is_exact; /* It takes only arguments of the same forms as at first. */
  bool has_run;
  bool is_busy;
} Runner;

static int16_t type_of_buffer(const Py_buffer *view) {
  static const struct {
    const char *format;
    int16_t type;
  } formats[] = {{"f", WHORL_FLOAT32},    {"d", WHORL_FLOAT64}, {"i", WHORL_INT32},
                 {"l", WHORL_INT64},      {"q", WHORL_INT64},   {"?", WHORL_BOOL},
                 {"B", WHORL_UINT8},      {"b", WHORL_INT8},    {"h", WHORL_INT16},
                 {"H", WHORL_UINT16},     {"I", WHORL_UINT32},  {"L", WHORL_UINT64},
                 {"Q", WHORL_UINT64},     {"e", WHORL_FLOAT16}, {"Zf", WHORL_COMPLEX64},
                 {"Zd", WHORL_COMPLEX128}};
  _Static_assert(sizeof(long) == sizeof(int64_t), "the format l stands for int64");
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    if (strcmp(view->format, formats[i].format) == 0) {
      return formats[i].type;
    }
  }
  return WHORL_NO_TYPE;
}

/* Gives NULL for what cannot be fed as it is. */
static whorl_tensor *to_tensor(PyObject *object, Py_buffer *view, Form *form) {
  whorl_tensor *tensor = NULL;
  if (PyFloat_CheckExact(object)) {
    *form = (Form){WHORL_FLOAT64, true};
    whorl_status_free(
        whorl_tensor_create(form->type, 0, NULL, &(double){PyFloat_AsDouble(object)}, &tensor));
  } else if (PyLong_CheckExact(object)) {
    *form = (Form){WHORL_INT64, true};
    whorl_status_free(
        whorl_tensor_create(form->type, 0, NULL, &(int64_t){PyLong_AsLongLong(object)}, &tensor));
  } else if (Py_TYPE(object) == tensor_class) {
    whorl_status_free(whorl_tensor_copy(((Tensor *)object)->tensor, &tensor));
  } else if (!PyBytes_Check(object) &&
             PyObject_GetBuffer(object, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0 &&
             view->ndim <= MOST_AXES) {
    *form = (Form){type_of_buffer(view), false, view->ndim};
    for (int axis = 0; axis < view->ndim; axis++) {
      form->sizes[axis] = view->shape[axis];
    }
    whorl_status_free(whorl_tensor_borrow(form->type, form->rank, form->sizes, view->buf, &tensor));
  }
  return tensor;
}

static bool feed(Runner *self, PyObject *objects) {
  bool fits = PyTuple_Size(objects) == PyTuple_Size(self->names);
  for (Py_ssize_t i = 0; fits && i < PyTuple_Size(objects); i++) {
    Argument *argument = &self->arguments[i];
    Form form = {0};
    whorl_tensor *tensor = to_tensor(PyTuple_GetItem(objects, i), &argument->view, &form);
    fits = tensor && !PyErr_Occurred() &&
           !(self->is_exact && self->has_run && memcmp(&form, &argument->form, sizeof form) != 0);
    if (fits) {
      argument->form = form;
      whorl_step_feed(self->step, PyBytes_AsString(PyTuple_GetItem(self->names, i)), tensor);
    }
    whorl_tensor_free(tensor);
  }
  PyErr_Clear();
  return fits;
}

static PyObject *run(Runner *self) {
  self->has_run = true;
  PyThreadState *thread = PyEval_SaveThread();
  whorl_status *status = whorl_step_run(self->step);
  PyEval_RestoreThread(thread);
  if (PyErr_Occurred()) { /* A signal's handler raised it. */
    whorl_status_free(status);
    return NULL;
  }
  PyObject *results = status ? raise_status(status) : PyTuple_New(self->result_count);
  for (int i = 0; results && i < self->result_count; i++) {
    PyObject *value = to_numpy(whorl_step_result(self->step, i));
    if (!value || PyTuple_SetItem(results, i, value) != 0) {
      Py_CLEAR(results);
    }
  }
  return results;
}

/* Gives a tuple, or None if the arguments do not fit or another thread is using the step. */
static PyObject *runner_call(PyObject *object, PyObject *objects, PyObject *keywords) {
  (void)keywords;
  Runner *self = (Runner *)object;
  if (self->is_busy) {
    return Py_NewRef(Py_None);
  }
  self->is_busy = true;
  PyObject *results = feed(self, objects) ? run(self) : Py_NewRef(Py_None);
  for (Py_ssize_t i = 0; i < PyTuple_Size(self->names); i++) {
    PyBuffer_Release(&self->arguments[i].view);
  }
  self->is_busy = false;
  return results;
}

/* Runner(step, names, result_count, is_exact) takes over the step. */
static PyObject *runner_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  (void)keywords;
  PyObject *step, *names;
  int result_count, is_exact;
  if (!PyArg_ParseTuple(arguments, "O!O!ip", &PyLong_Type, &step, &PyTuple_Type, &names,
                        &result_count, &is_exact)) {
    return NULL;
  }
  Argument *slots = PyMem_Calloc((size_t)PyTuple_Size(names), sizeof *slots);
  Runner *self = slots ? PyObject_New(Runner, type) : NULL;
  if (!self) {
    PyMem_Free(slots);
    whorl_step_free(PyLong_AsVoidPtr(step));
    return PyErr_NoMemory();
  }
  *self =
      (Runner){self->base, PyLong_AsVoidPtr(step), Py_NewRef(names), slots, result_count, is_exact};
  return (PyObject *)self;
}

static void runner_free(PyObject *object) {
  Runner *self = (Runner *)object;
  whorl_step_free(self->step);
  Py_DECREF(self->names);
  PyMem_Free(self->arguments);
  free_instance(object);
}

/* ---- The module ---- */

static void print_output(void *context, const char *text, int64_t length) {
  (void)context;
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *string = PyErr_Occurred() ? NULL : PyUnicode_DecodeUTF8(text, length, "replace");
  if (string) {
    PySys_FormatStderr("%U", string);
    Py_DECREF(string);
  }
  PyGILState_Release(state);
}

/* Python only notes a signal, so a long run must give its handler a turn. */
static void check_signals(void *session, const char *where, int64_t length) {
  (void)where, (void)length;
  PyGILState_STATE state = PyGILState_Ensure();
  if (!PyErr_Occurred() && PyErr_CheckSignals() != 0) {
    whorl_session_cancel(session);
  }
  PyGILState_Release(state);
}

static PyObject *attach(PyObject *module, PyObject *address) {
  (void)module;
  whorl_session *session = PyLong_AsVoidPtr(address);
  whorl_session_set_output(session, print_output, NULL);
  whorl_session_set_progress(session, check_signals, session);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *as_numpy(PyObject *module, PyObject *object) {
  (void)module;
  Tensor *tensor;
  return PyArg_Parse(object, "O!", tensor_class, &tensor) ? to_numpy(tensor->tensor) : NULL;
}

static PyObject *configure(PyObject *module, PyObject *arguments) {
  (void)module;
  if (!PyArg_ParseTuple(arguments, "OO!OO", &array_class, &PyDict_Type, &dtypes, &convert, &fail)) {
    return NULL;
  }
  Py_INCREF(arguments); /* Keeps all four for good. */
  return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"attach", attach, METH_O, "Sends a session's output to sys.stderr, and lets signals stop it."},
    {"as_numpy", as_numpy, METH_O, "A Tensor as an array or a scalar."},
    {"configure", configure, METH_VARARGS, "Hands over what this module needs of Python."},
    {0},
};

static PyType_Slot tensor_slots[] = {{Py_tp_new, tensor_new},
                                     {Py_tp_dealloc, tensor_free},
                                     {Py_nb_int, tensor_address},
                                     {Py_bf_getbuffer, tensor_buffer},
                                     {0}};
static PyType_Slot runner_slots[] = {
    {Py_tp_new, runner_new}, {Py_tp_dealloc, runner_free}, {Py_tp_call, runner_call}, {0}};
static PyType_Spec tensor_spec = {"whorl._runner.Tensor", sizeof(Tensor), .slots = tensor_slots};
static PyType_Spec runner_spec = {"whorl._runner.Runner", sizeof(Runner), .slots = runner_slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "whorl._runner", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__runner(void);

PyMODINIT_FUNC PyInit__runner(void) {
  PyObject *module = PyModule_Create(&definition);
  tensor_class = module ? (PyTypeObject *)PyType_FromSpec(&tensor_spec) : NULL;
  PyTypeObject *runner_class = tensor_class ? (PyTypeObject *)PyType_FromSpec(&runner_spec) : NULL;
  if (!runner_class || PyModule_AddType(module, tensor_class) != 0 ||
      PyModule_AddType(module, runner_class) != 0) {
    Py_CLEAR(module);
  }
  Py_XDECREF((PyObject *)runner_class);
  return module;
}
