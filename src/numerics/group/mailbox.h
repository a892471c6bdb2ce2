// What a thread of a long group on the CPU shows the others; see group.h.
#pragma once

// It writes the two pairs in turn, so that one barrier for each exchange is enough.
struct mailbox {
    _Alignas(64) double values[2][2];
    int turn;
};
