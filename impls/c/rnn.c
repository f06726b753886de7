// Plain, GRU and LSTM cells, and a forward layer of each, in float32. It speaks spec/protocol.md.
#define _POSIX_C_SOURCE 200809L // getline

#include <cjson/cJSON.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum cell { RNN, GRU, LSTM, CELL_COUNT };

static const struct {
    const char *name, *variant;
    size_t gates;
} CELLS[] = {[RNN] = {"rnn", "two-bias-cell", 1}, [GRU] = {"gru", "gru-cell", 3}, [LSTM] = {"lstm", "lstm-cell", 4}};

struct unit {
    enum cell cell;
    size_t D, H;
    float *weight_ih, *weight_hh, *bias_ih, *bias_hh;
};

static float sigmoid(float z) { return 1 / (1 + expf(-z)); }

static float dot(const float *u, const float *v, size_t size) {
    float sum = 0;
    for (size_t k = 0; k < size; k++) sum += u[k] * v[k];
    return sum;
}

// One step of one row. h must not overlap h_prev; c is updated in place, and is NULL except in an LSTM.
static void step(const struct unit *u, const float *x, const float *h_prev, float *h, float *c) {
    for (size_t j = 0; j < u->H; j++) {
        float a[4] = {0}, b[4] = {0}; // What the input and the state contribute to each gate.
        for (size_t k = 0; k < CELLS[u->cell].gates; k++) {
            size_t row = k * u->H + j;
            a[k] = dot(u->weight_ih + row * u->D, x, u->D) + u->bias_ih[row];
            b[k] = dot(u->weight_hh + row * u->H, h_prev, u->H) + u->bias_hh[row];
        }
        if (u->cell == RNN) {
            h[j] = tanhf(a[0] + b[0]);
        } else if (u->cell == GRU) {
            float r = sigmoid(a[0] + b[0]), z = sigmoid(a[1] + b[1]), n = tanhf(a[2] + r * b[2]);
            h[j] = (1 - z) * n + z * h_prev[j];
        } else {
            float i = sigmoid(a[0] + b[0]), f = sigmoid(a[1] + b[1]), g = tanhf(a[2] + b[2]), o = sigmoid(a[3] + b[3]);
            c[j] = f * c[j] + i * g;
            h[j] = o * tanhf(c[j]);
        }
    }
}

static void layer(const struct unit *u, size_t T, size_t N, const float *x, const float *h, float *c, float *y) {
    for (size_t t = 0; t < T; t++) {
        for (size_t n = 0; n < N; n++) step(u, x + n * u->D, h + n * u->H, y + n * u->H, c ? c + n * u->H : NULL);
        h = y;
        x += N * u->D;
        y += N * u->H;
    }
}

static const cJSON *get(const cJSON *object, const char *key) { return cJSON_GetObjectItemCaseSensitive(object, key); }

static bool equals(const cJSON *item, const char *text) {
    return cJSON_IsString(item) && strcmp(item->valuestring, text) == 0;
}

static size_t read_size(const cJSON *request, const char *name) {
    const cJSON *size = get(get(request, "sizes"), name);
    return cJSON_IsNumber(size) && size->valueint > 0 ? size->valueint : 0;
}

// Counts the numbers in a nested list, and stores them unless out is NULL.
// A cJSON list is linked, so indexing it in a loop would take quadratic time.
static size_t flatten(const cJSON *list, float *out) {
    size_t count = 0;
    const cJSON *item;
    cJSON_ArrayForEach(item, list) {
        if (cJSON_IsArray(item)) count += flatten(item, out ? out + count : NULL);
        else if (out) out[count++] = item->valuedouble;
        else count++;
    }
    return count;
}

// The caller frees the result, which is NULL unless the input holds rows * columns numbers.
static float *read_array(const cJSON *request, const char *name, size_t rows, size_t columns) {
    const cJSON *list = get(get(request, "inputs"), name);
    size_t count = flatten(list, NULL);
    if (count == 0 || count != (double)rows * columns) return NULL; // A product of size_t could wrap.
    float *array = malloc(count * sizeof *array);
    if (array) flatten(list, array);
    return array;
}

static void write_number(float value) {
    if (isfinite(value)) printf("%.9g", value);
    else printf(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

// Returns the first value that it did not write.
static const float *write_list(const float *values, int rank, const size_t *shape) {
    putchar('[');
    for (size_t i = 0; i < shape[0]; i++) {
        if (i) putchar(',');
        if (rank > 1) values = write_list(values, rank - 1, shape + 1);
        else write_number(*values++);
    }
    putchar(']');
    return values;
}

static void write_output(const char *before, const char *name, const float *values, int rank, const size_t *shape) {
    printf("%s\"%s\":", before, name);
    write_list(values, rank, shape);
}

// A cell variant is a layer of one step, with other names and one axis fewer.
static void run(const cJSON *request, enum cell cell, bool is_layer) {
    size_t T = is_layer ? read_size(request, "T") : 1, N = read_size(request, "N");
    size_t D = read_size(request, "D"), H = read_size(request, "H"), GH = CELLS[cell].gates * H;
    struct unit u = {
        .cell = cell, .D = D, .H = H,
        .weight_ih = read_array(request, "weight_ih", GH, D), .bias_ih = read_array(request, "bias_ih", GH, 1),
        .weight_hh = read_array(request, "weight_hh", GH, H), .bias_hh = read_array(request, "bias_hh", GH, 1),
    };
    float *x = read_array(request, "x", T * N, D), *h = read_array(request, is_layer ? "h0" : "h_prev", N, H);
    float *c = cell == LSTM ? read_array(request, is_layer ? "c0" : "c_prev", N, H) : NULL;
    float *y = x && h ? calloc(T * N * H, sizeof *y) : NULL;

    if (u.weight_ih && u.weight_hh && u.bias_ih && u.bias_hh && y && (c || cell != LSTM)) {
        layer(&u, T, N, x, h, c, y);
        const size_t steps[] = {T, N, H}, final[] = {1, N, H}, state[] = {N, H};
        printf("{\"outputs\":{");
        if (is_layer) {
            write_output("", "y", y, 3, steps);
            write_output(",", "h_n", y + (T - 1) * N * H, 3, final);
            if (cell == LSTM) write_output(",", "c_n", c, 3, final);
        } else {
            write_output("", "h", y, 2, state);
            if (cell == LSTM) write_output(",", "c", c, 2, state);
        }
        puts("}}");
    } else {
        puts("{\"error\":\"an input is missing, disagrees with sizes, or does not fit in memory\"}");
    }
    float *owned[] = {u.weight_ih, u.weight_hh, u.bias_ih, u.bias_hh, x, h, c, y};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
}

static void answer(const cJSON *request) {
    const cJSON *variant = get(request, "variant"), *name = get(get(request, "options"), "cell");
    bool is_layer = equals(variant, "layer");
    for (enum cell cell = RNN; cell < CELL_COUNT; cell++) {
        if (is_layer ? equals(name, CELLS[cell].name) : equals(variant, CELLS[cell].variant)) {
            run(request, cell, is_layer);
            return;
        }
    }
    puts(request ? "{\"error\":\"this variant or cell is not implemented\"}" : "{\"error\":\"not JSON\"}");
}

int main(void) {
    puts("{\"rnnspec\":1,\"precision\":\"float32\",\"variants\":{\"two-bias-cell\":{},\"gru-cell\":{},"
         "\"lstm-cell\":{},\"layer\":{\"cells\":[\"rnn\",\"gru\",\"lstm\"]}}}");
    fflush(stdout);
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) != -1) {
        cJSON *request = cJSON_Parse(line);
        answer(request);
        fflush(stdout);
        cJSON_Delete(request);
    }
    free(line);
}
