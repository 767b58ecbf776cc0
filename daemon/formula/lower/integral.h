/* integral(t=LO:HI, BODY). */
#ifndef GPUQ_FORMULA_LOWER_INTEGRAL_H
#define GPUQ_FORMULA_LOWER_INTEGRAL_H

#include "daemon/formula/lower/lowering.h"

expr_id lower_integral(struct lowering *lowering, const struct syntax *binder);

#endif
