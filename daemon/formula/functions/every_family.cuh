/* The kernel maths of all functions. */
#ifndef GPUQ_FORMULA_FUNCTIONS_EVERY_FAMILY_CUH
#define GPUQ_FORMULA_FUNCTIONS_EVERY_FAMILY_CUH

#include "daemon/formula/functions/maths.cuh"

#include "daemon/formula/functions/airy.cuh"
#include "daemon/formula/functions/arithmetic.cuh"
#include "daemon/formula/functions/bessel.cuh"
#include "daemon/formula/functions/bessel_first_orders.cuh"
#include "daemon/formula/functions/bessel_modified.cuh"
#include "daemon/formula/functions/bessel_spherical.cuh"
#include "daemon/formula/functions/beta.cuh"
#include "daemon/formula/functions/beta_incomplete.cuh"
#include "daemon/formula/functions/dawson.cuh"
#include "daemon/formula/functions/digamma.cuh"
#include "daemon/formula/functions/elliptic.cuh"
#include "daemon/formula/functions/error.cuh"
#include "daemon/formula/functions/exponential.cuh"
#include "daemon/formula/functions/exponential_integral.cuh"
#include "daemon/formula/functions/faddeeva.cuh"
#include "daemon/formula/functions/fresnel.cuh"
#include "daemon/formula/functions/gamma.cuh"
#include "daemon/formula/functions/gamma_complex.cuh"
#include "daemon/formula/functions/gamma_incomplete.cuh"
#include "daemon/formula/functions/lambert.cuh"
#include "daemon/formula/functions/logistic.cuh"
#include "daemon/formula/functions/polynomial.cuh"
#include "daemon/formula/functions/quantile.cuh"
#include "daemon/formula/functions/trigonometric.cuh"
#include "daemon/formula/functions/zeta.cuh"

#endif
