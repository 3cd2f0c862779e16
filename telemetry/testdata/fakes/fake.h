// Stand-ins for GPU drivers' libraries, with the real ABI. Tests steer and audit them through named variables.
// With -DVENDOR_HEADERS they compile against the vendors' headers in place of the declarations here.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GIB (1ULL << 30)
#define COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))
#define SIZE(type, size) _Static_assert(sizeof(type) == size, #type)
#define OFFSET(type, field, offset) _Static_assert(offsetof(type, field) == offset, #type "." #field)

// Set by tests. LOST and HANG hold the bus number of the card that they strike.
enum { LOST, HANG, INIT_CODE, OLD_DRIVER, BUSY, FROZEN, START_FAILS, MUTE_BRIDGES, DOMAIN_NUMBER,
       // Read by tests. HANDLES is what is held now; MISUSE counts calls that a real library would punish.
       HANDLES, OPENED, MISUSE, HANGING, ENGINE_WALKS, LEGACY_INITS, VARIABLES };

int fake_get(int variable);
void fake_set(int variable, int value);
int fake_add(int variable, int amount);
void fake_acquire(void);
void fake_release(void);
// Counts a misuse unless ok, which it returns.
int fake_expect(int ok);
// Blocks while the card hangs, and returns whether it is still there.
int fake_reach(int bus);
