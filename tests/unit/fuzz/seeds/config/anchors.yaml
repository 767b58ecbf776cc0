%YAML 1.1
---
data_dirs:
- &a /data
- *a
compiler: !!str >-
  cc
limits: &b {limits: *b}
...
---
