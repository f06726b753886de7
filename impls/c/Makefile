CFLAGS = -O2 -Wall -Wextra
LDLIBS = -lcjson -lm

rnn: rnn.c
