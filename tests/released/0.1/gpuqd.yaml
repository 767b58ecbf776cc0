# Every key of 0.1. Paths start at this file's folder.
listen: 127.0.0.1:0
advertise: 127.0.0.1
allow_plaintext: false
tls:
  certificate: certificate.pem
  key: key.pem
tokens_file: named-tokens
public_contact: public.yaml
state_dir: state
cache_dir: kernels
cache_size: 1TiB
data_dirs: [data]
backend: auto
head_computes: yes
cpu_threads: 1
worker_memory: 1.5 GB
bulk_path: host
compiler: cc
step_time: 20000us
stall_timeout: 2min
drain_time: 30000ms
log_level: warning
metrics:
  listen: 127.0.0.1:0
  allow_plaintext: off
limits:
  frame_size: 4MiB
  formula_size: 1000kB
  formula_depth: 200
  formula_nodes: 100000
  formula_cost: 1e7
  compile_time: 10m
  dimensions: 1000
  sweep_items: 1e7
  user_memory: 1GiB
  connections: 4096
  user_connections: 2048
  queued_jobs: 50000
  user_jobs: 10000
  user_request_size: 128MB
  hello_time: 60s
  unread_output: 8192KiB
  transfer_idle_time: 1h
