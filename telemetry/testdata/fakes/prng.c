// bcryptprimitives.dll, which Go's runtime loads and older Wine lacks.
#include <windows.h>
#include <ntsecapi.h>

BOOL WINAPI ProcessPrng(BYTE *data, SIZE_T size) { return RtlGenRandom(data, size); }
