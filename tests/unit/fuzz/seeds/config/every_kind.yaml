listen: "[::1]:7470"
advertise: head
allow_plaintext: yes
state_dir: state
data_dirs: [/data, files]
backend: cpu
worker_memory: 1.5 GiB
step_time: 20ms
tls:
  certificate: c.pem
  key: k.pem
metrics: {listen: "localhost:0"}
limits:
  sweep_items: 1e6 # a comment
  compile_time: 2m
