"""What lies behind gpuq.integrate: a call is traced, checked against its functions, and sent."""
