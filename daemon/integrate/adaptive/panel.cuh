#include "daemon/quadrature/panel.cuh"
