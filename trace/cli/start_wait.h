// `gpushim start --wait`: follows a request until its files are finished, or cannot be. Main
// thread.
#ifndef GPUSHIM_CLI_START_WAIT_H
#define GPUSHIM_CLI_START_WAIT_H

#include "trace/cli/peers.h"

// For the chosen, which have taken the request on. Prints the finished files and notes what fell
// short. False if any of them has no file to show.
bool start_wait(struct peers *peers, const struct message_request *request);

#endif
