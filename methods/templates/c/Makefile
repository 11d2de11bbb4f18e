CFLAGS ?= -O2 -Wall -Wextra

libmy_method.so: my_method.c httomo.h
	$(CC) $(CFLAGS) -shared -fPIC -o $@ my_method.c -lm

.PHONY: test
test:
	$(CC) $(CFLAGS) -o test.out test.c -lm
	./test.out
