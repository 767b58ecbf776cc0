# Settings for gpuqd. Every key is optional, and the values that are not commented out are the
# defaults. Check a change with `gpuqd --config FILE --check-config`.
#
# Sizes and times need a unit: 8GiB, 500MB, 20ms, 30s, 10m. Relative paths start at this file's
# directory.

# ---- Reaching the daemon ----

# Port 0 picks a free one. An address beyond loopback needs `tls`, or `allow_plaintext: true`.
listen: 127.0.0.1:7470
allow_plaintext: false

# The host name that contact files give to clients, if not the one in `listen`.
# advertise: gpu-head.example.org

# tls:
#   certificate: /etc/gpuq/certificate.pem
#   key: /etc/gpuq/key.pem

# Named tokens, kept by `gpuq token`. By default, `tokens` in the state directory.
# tokens_file: /etc/gpuq/tokens

# A contact file that anyone may read: the address and the certificate, and no token.
# public_contact: /run/gpuq/contact.yaml

# Accounts on this host that need no token. They connect to a Unix socket, which they find through
# `public_contact`. If `local_socket` is not set, there is one only if someone is listed at the start.
# local_socket: /run/gpuq/socket
local_users: []         # such as [john.doe, j-smith]
local_groups: []        # every member is a user
local_admins: []        # these may also cancel any job and stop the daemon

# ---- Files ----

# Stored arrays and contact.yaml. By default $GPUQ_HOME, or else ~/.local/state/gpuq.
# state_dir: /var/lib/gpuq

# Compiled kernels. By default, `cache` in the state directory.
# cache_dir: /var/cache/gpuq
cache_size: 1GiB

# The directories below which `gpuq load` may read. Every user can read every array file in them.
data_dirs: []

# ---- Computing ----

backend: auto           # auto, cuda or cpu
head_computes: false    # rank 0 is a worker too; a lone rank always is
cpu_threads: 0          # for each CPU worker; 0: its share of its host's cores
worker_memory: 0        # the most that a worker's buffers take; 0: what it has
bulk_path: auto         # between ranks: device (needs a CUDA-aware MPI), host or auto
kernels: auto           # interpreted at first, then compiled; or one of those two alone
compiler: cc            # for the CPU back end, which interprets every formula if there is none
# nvrtc: /usr/local/cuda/lib64/libnvrtc.so.12   # CUDA's compiler library; by default, looked for
step_time: 20ms         # how long one job may keep the others waiting

# ---- Running as a service ----

min_workers: 1          # with hosts down, no pool is started that would have fewer
heartbeat_timeout: 5s   # a rank that is silent for this long ends the pool
stall_timeout: 60s      # and so does one step that takes this long
drain_time: 30s         # how long a stop waits for the jobs in hand
log_level: info         # error, warning or info, which has a line for each job

# Prometheus /metrics and /healthz, over plain HTTP and with no token.
# metrics:
#   listen: 127.0.0.1:7471
#   allow_plaintext: false
#   by_user: true       # users' names and usage, for anyone who can reach that port

# SIGUSR2 rereads the tokens, the local accounts, log_level, and all of these but compile_time.
limits:
  frame_size: 4MiB            # one message from a client
  formula_size: 1MiB
  formula_depth: 200          # of nesting
  formula_nodes: 100000       # operations, once short loops are unrolled
  formula_cost: 1e7           # of one evaluation, in additions or so, loops included
  data_cost: 1e9              # the same for its reducers over data
  compile_time: 60s
  dimensions: 1000            # of an integral
  sweep_items: 1e7
  connections: 4096
  user_connections: 2048
  queued_jobs: 50000          # queued or running, of all users
  user_jobs: 10000            # the same, of one user
  user_request_size: 128MiB   # the head's memory that one user's requests take
  user_memory: 0              # one user's arrays, over all workers; 0: no limit
  head_memory: 4GiB           # jobs' tables and results, and unread replies, of all users
  user_head_memory: 128MiB    # the same, of one user, besides their largest job; others wait
  hello_time: 10s             # from connecting to being admitted
  unread_output: 8MiB         # beyond this, a connection's jobs wait for its client to read
  transfer_idle_time: 10m     # a client that neither reads nor uploads, when it should, is cut off
