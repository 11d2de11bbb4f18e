#include <assert.h>

#include "my_method.c"

int main(void)
{
    const float sinogram[] = {1, 10, 3, 30}, expected[] = {0, 0, 2, 20};
    float result[4];
    subtract_means(sinogram, result, 2, 2, 0.5);
    for (size_t index = 0; index < 4; index++)
        assert(result[index] == expected[index]);
    puts("passed");
    return 0;
}
