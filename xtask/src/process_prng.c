/* Rust's standard library takes its random numbers from ProcessPrng in bcryptprimitives.dll, which
 * the wine of Debian 12 lacks, so no Rust program starts there. This supplies that one function. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE *bytes, SIZE_T length) {
    return length <= MAXDWORD && RtlGenRandom(bytes, (ULONG)length);
}
