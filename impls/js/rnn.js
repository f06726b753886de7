// Plain, GRU and LSTM cells, and a forward layer of each, in float64. It speaks spec/protocol.md.
const readline = require("node:readline");

const sigmoid = (z) => 1 / (1 + Math.exp(-z));
const affine = (weight, bias, v) => weight.map((row, j) => row.reduce((sum, w, k) => sum + w * v[k], bias[j]));

// One hidden unit's new state. a(k) and b(k) are what the input and the state contribute to its gate k.
const cells = {
  rnn: (a, b) => ({ h: Math.tanh(a(0) + b(0)) }),
  gru(a, b, hPrev) {
    const r = sigmoid(a(0) + b(0));
    const z = sigmoid(a(1) + b(1));
    return { h: (1 - z) * Math.tanh(a(2) + r * b(2)) + z * hPrev };
  },
  lstm(a, b, hPrev, cPrev) {
    const [i, f, g, o] = [0, 1, 2, 3].map((k) => a(k) + b(k));
    const c = sigmoid(f) * cPrev + sigmoid(i) * Math.tanh(g);
    return { h: sigmoid(o) * Math.tanh(c), c };
  },
};

function step(cell, { weight_ih, weight_hh, bias_ih, bias_hh }, x, { h, c }) {
  const H = h[0].length;
  const rows = x.map((row, n) => {
    const a = affine(weight_ih, bias_ih, row);
    const b = affine(weight_hh, bias_hh, h[n]);
    return h[n].map((hPrev, j) => cells[cell]((k) => a[k * H + j], (k) => b[k * H + j], hPrev, c?.[n][j]));
  });
  const gather = (name) => rows.map((row) => row.map((state) => state[name]));
  return cell === "lstm" ? { h: gather("h"), c: gather("c") } : { h: gather("h") };
}

function layer(inputs, { cell }) {
  let state = { h: inputs.h0, c: inputs.c0 };
  const y = inputs.x.map((x) => (state = step(cell, inputs, x, state)).h);
  return { y, h_n: [state.h], c_n: state.c && [state.c] };
}

const oneStep = (cell) => (inputs) => step(cell, inputs, inputs.x, { h: inputs.h_prev, c: inputs.c_prev });
const variants = { "two-bias-cell": oneStep("rnn"), "gru-cell": oneStep("gru"), "lstm-cell": oneStep("lstm"), layer };

function answer(line) {
  try {
    const { variant, inputs, options } = JSON.parse(line);
    if (!Object.hasOwn(variants, variant)) return { error: `${variant} is not implemented` };
    return { outputs: variants[variant](inputs, options) };
  } catch (error) {
    return { error: String(error) };
  }
}

const spell = (key, value) => (typeof value === "number" && !Number.isFinite(value) ? String(value) : value);
const send = (message) => console.log(JSON.stringify(message, spell));

const offered = { "two-bias-cell": {}, "gru-cell": {}, "lstm-cell": {}, layer: { cells: Object.keys(cells) } };
send({ rnnspec: 1, precision: "float64", variants: offered });
readline.createInterface({ input: process.stdin }).on("line", (line) => send(answer(line)));
