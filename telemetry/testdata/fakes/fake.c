#include "fake.h"
#include <unistd.h>

static _Atomic int variables[VARIABLES];

int fake_get(int variable) { return variables[variable]; }
void fake_set(int variable, int value) { variables[variable] = value; }
int fake_add(int variable, int amount) { return variables[variable] += amount; }
void fake_acquire(void) { variables[OPENED]++; variables[HANDLES]++; }
void fake_release(void) { fake_expect(--variables[HANDLES] >= 0); }

int fake_expect(int ok) {
    variables[MISUSE] += !ok;
    return ok;
}

int fake_reach(int bus) {
    if (variables[HANG] == bus) {
        variables[HANGING]++;
        while (variables[HANG] == bus) usleep(1000);
        variables[HANGING]--;
    }
    return variables[LOST] != bus;
}
