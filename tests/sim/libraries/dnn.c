// cuDNN: only its version, which PyTorch reads whether or not it goes on to use it. Any thread.
#include "tests/sim/host.h"

SIM_EXPORT size_t cudnnGetVersion(void) {
    return 91900;
}
