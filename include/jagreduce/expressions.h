/* The C99 interface to expressions: build them node by node, bind columns to their inputs, and
 * compute them in one pass. docs/expressions-cpp.md is the manual, and lists the functions.
 *
 * The rules of jagreduce.h on versions and threads hold here too. */
#ifndef JAGREDUCE_EXPRESSIONS_H
#define JAGREDUCE_EXPRESSIONS_H

#include <jagreduce/columns.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A further code that jagreduce_compute returns. */
enum { JAGREDUCE_STOPPED = 13 /* `should_stop` has asked for it */ };

/* An expression never changes, and holds no data. Threads may share it. */
typedef struct jagreduce_expression jagreduce_expression;

/* One argument of a function. Set one of the members after `name`. */
typedef struct jagreduce_operand {
  const char* name; /* null for a positional argument */
  const jagreduce_expression* expression;
  const char* text;
  jagreduce_scalar number;
  jagreduce_input array; /* the edges of bins, as float64 in host memory. They are copied. */
  const jagreduce_column* column; /* only its type and its length are read */
} jagreduce_operand;

/* Checks a call of `function`, such as "each", "+" or "sum", and sets `*result` to a new expression
 * for it. That keeps its operands alive, so the caller may free those at once. */
JAGREDUCE_API int32_t jagreduce_express(const char* function, const jagreduce_operand* operands,
                                        int64_t count, const jagreduce_expression** result,
                                        jagreduce_error* error);

JAGREDUCE_API void jagreduce_free_expression(const jagreduce_expression* expression);

/* The dtype of an expression's values, or JAGREDUCE_NONE for a histogram. */
JAGREDUCE_API int32_t jagreduce_expression_dtype(const jagreduce_expression* expression);

/* Whether an expression's values depend on a variable, which is made by "each", "concatenate" or
 * "combinations". It returns JAGREDUCE_DEPENDS_ALONE if that is the only variable. */
enum { JAGREDUCE_INDEPENDENT = 0, JAGREDUCE_DEPENDS_WITH_OTHERS = 1, JAGREDUCE_DEPENDS_ALONE = 2 };
JAGREDUCE_API int32_t jagreduce_depends_on(const jagreduce_expression* expression,
                                           const jagreduce_expression* variable);

/* Receives a text that is valid only during the call. */
typedef void (*jagreduce_text_receiver)(void* context, const char* text);

/* Gives an expression as a user would write it. */
JAGREDUCE_API int32_t jagreduce_show(const jagreduce_expression* expression,
                                     jagreduce_text_receiver receive, void* context,
                                     jagreduce_error* error);

/* Gives the steps by which these expressions would be computed from columns without nulls. The text
 * is for people, and may change between releases. */
JAGREDUCE_API int32_t jagreduce_explain(const jagreduce_expression* const* expressions,
                                        int64_t count, jagreduce_text_receiver receive,
                                        void* context, jagreduce_error* error);

/* The data of an input, which is an expression made by "each", "field" or "per_list". Set `column`
 * or `arrow`. A field without a binding of its own is looked up in the column of its variable. */
typedef struct jagreduce_binding {
  const jagreduce_expression* input;
  const jagreduce_column* column;
  const jagreduce_arrow* arrow;
} jagreduce_binding;

/* Start from zeros, and set `struct_size`. */
typedef struct jagreduce_computation {
  uint64_t struct_size;
  const jagreduce_expression* const* expressions;
  int64_t expression_count;
  const jagreduce_binding* bindings;
  int64_t binding_count;
  int32_t device;
  int32_t threads; /* 0 takes OpenMP's count */
  void* stream;    /* a cudaStream_t */
  const jagreduce_memory*
      memory; /* null: the library allocates, and the results own their buffers */
  /* Optional: one for each expression. Those that point at a schema and an array get the result in
   * Arrow's form too. `memory` must then be null. */
  const jagreduce_arrow* exported;
  /* Optional: called on the calling thread about twenty times a second. Nonzero ends the call. */
  int32_t (*should_stop)(void* context);
  void* stop_context;
  const char* variant; /* as in jagreduce_call; null takes the fastest instruction set */
} jagreduce_computation;

/* Sets `*results` to the result of the first expression, from which `next` leads to the others.
 * Free them with jagreduce_free_results. A histogram gives records of the float64 fields "values"
 * and "variances", which have an entry for each bin, with the last axis varying fastest. */
JAGREDUCE_API int32_t jagreduce_compute(const jagreduce_computation* computation,
                                        const jagreduce_column** results, jagreduce_error* error);

#ifdef __cplusplus
}
#endif

#endif
