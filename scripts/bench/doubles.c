// Usage: doubles MIB
// Fills that much memory with the doubles of a smooth field, creates the file "filled", and waits.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

double *field;

int main(int count, char **arguments) {
    if (count != 2) return 2;
    size_t points = (atol(arguments[1]) << 20) / sizeof *field;
    field = malloc(points * sizeof *field);
    if (!field) return 1;
    for (size_t point = 0; point < points; point++) field[point] = 300 + sin(point * 1e-6);
    FILE *file = fopen("filled", "w");
    if (!file || fclose(file) != 0) return 1;
    for (;;) sleep(1);
}
