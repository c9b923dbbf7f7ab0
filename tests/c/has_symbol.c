/* Exits with 0 if the MPI library exports the function named. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int started;
    MPI_Initialized(&started); /* keeps the linker from dropping the library */
    return argc != 2 || !dlsym(RTLD_DEFAULT, argv[1]);
}
