CFLAGS ?= -O2 -Wall -Wextra
INCLUDE ?= ../../api/include

libcrop.so: crop.c $(INCLUDE)/httomo.h
	$(CC) $(CFLAGS) -I$(INCLUDE) -shared -fPIC -o $@ crop.c
