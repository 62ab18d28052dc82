/* A small program for seeds, with a name in each mangling and a few kinds of frame. */
#define NAMED(function, symbol) __attribute__((noinline)) int function(int) __asm__(symbol)

NAMED(in_cxx, "_ZN2ns3BoxIiE4workEi");
NAMED(in_rust, "_RNvNtCs1234_5crate6module4work");
NAMED(in_d, "_D3app__T4pickTiZQiFNaNbiZv");
NAMED(in_ada, "app__solver__step");
int from_runtime(int) __asm__("__gnat_call");

int in_cxx(int count)
{
    volatile char *room = __builtin_alloca(count);
    return from_runtime(room[0] = 1) + room[0];
}

int in_rust(int count)
{
    return count > 1 ? in_rust(count - 1) * in_cxx(count) : 0;
}

int in_d(int count)
{
    _Alignas(64) volatile int aligned = count;
    return in_rust(aligned) + aligned;
}

int in_ada(int count)
{
    return in_d(count + 1);
}
