/* What a client relies on to pace its uploads. It needs no protobuf, so the engine can use it. */
#ifndef GPUQ_PROTO_FLOW_H
#define GPUQ_PROTO_FLOW_H

enum {
    /* The rest start in order. A job takes memory only once it has started. */
    MAX_RUNNING_PER_CONNECTION = 16
};

#endif
