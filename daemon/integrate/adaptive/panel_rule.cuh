#include "daemon/quadrature/panel_rule.cuh"
