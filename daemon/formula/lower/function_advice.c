/* What to say of a name that means nothing here, but does in another language or in print. */
#include "daemon/formula/lower/lowering.h"

#include <string.h>

struct advice {
    const char *names; /* each between spaces; case does not matter */
    const char *words;
};

#define ITS_NAME(name) "its name here is " name
#define WRITE(formula) "write " formula

static const struct advice for_functions[] = {
    {" arcsin ", ITS_NAME("asin")},
    {" arccos ", ITS_NAME("acos")},
    {" arctan arctg ", ITS_NAME("atan")},
    {" arctan2 ", ITS_NAME("atan2")},
    {" arcsinh arsinh ", ITS_NAME("asinh")},
    {" arccosh arcosh ", ITS_NAME("acosh")},
    {" arctanh artanh ", ITS_NAME("atanh")},
    {" cot cotan ctg ", WRITE("1/tan(x)")},
    {" sec ", WRITE("1/cos(x)")},
    {" csc cosec ", WRITE("1/sin(x)")},
    {" coth ", WRITE("1/tanh(x)")},
    {" sech ", WRITE("1/cosh(x)")},
    {" csch cosech ", WRITE("1/sinh(x)")},
    {" acot arccot ", WRITE("atan(1/x)")},
    {" acoth arccoth ", WRITE("atanh(1/x)")},
    {" cis expj ", WRITE("exp(1j*x)")},
    {" expm ", WRITE("exp(x), or expm1(x) for exp(x) - 1")},
    {" exp2 ", WRITE("2^x")},
    {" exp10 ", WRITE("10^x")},
    {" sqr square ", WRITE("x^2, or sqrt(x) for the root")},
    {" power ", WRITE("a^b")},
    {" fabs absolute cabs modulus ", ITS_NAME("abs")},
    {" sgn signum ", ITS_NAME("sign")},
    {" ceiling ", ITS_NAME("ceil")},
    {" rint ", ITS_NAME("round")},
    {" minimum fmin ", ITS_NAME("min")},
    {" maximum fmax ", ITS_NAME("max")},
    {" clip clamp ", WRITE("min(max(x, lo), hi)")},
    {" if ifelse piecewise select ", WRITE("where(condition, a, b)")},
    {" heaviside heavisidetheta unitstep step ", WRITE("(x > 0)")},
    {" re creal ", ITS_NAME("real")},
    {" im cimag ", ITS_NAME("imag")},
    {" angle phase carg ", ITS_NAME("arg")},
    {" conjugate ", ITS_NAME("conj")},
    {" csqrt cexp clog cpow ", "sqrt, exp, log and ^ take complex numbers, such as x + 0j"},
    {" quad quadgk int integrate nintegrate integral dblquad tplquad nquad ",
     "an inner integral is written integral(t=LO:HI, BODY)"},
    {" vector array list ", "several outputs are written [a, b] or vector(k=LO:HI, BODY)"},
    {" product ", WRITE("prod(i=1:n, ...)")},
    {" derivative deriv grad ", WRITE("diff(EXPRESSION, x)")},
    {" length size numel ", ITS_NAME("len")},
    {" dot inner ", WRITE("sum(a*b)")},
    {" interp1 interp1d ", ITS_NAME("interp")},
    {" cubicspline ", ITS_NAME("spline")},
    {" factorial fact ", WRITE("gamma(n+1)")},
    {" binom binomial comb choose nchoosek ", WRITE("1/((n+1)*beta(k+1, n-k+1))")},
    {" tgamma ", ITS_NAME("gamma")},
    {" lngamma ", ITS_NAME("gammaln, or loggamma for complex numbers")},
    {" psi ", ITS_NAME("digamma")},
    {" betaincc ", WRITE("betainc(b, a, 1-x)")},
    {" besselj ", ITS_NAME("jv(v, x)")},
    {" bessely ", ITS_NAME("yv(v, x)")},
    {" besseli ", ITS_NAME("iv(v, x)")},
    {" besselk ", ITS_NAME("kv(v, x)")},
    {" hankel1 ", WRITE("jv(v, x) + 1j*yv(v, x)")},
    {" hankel2 ", WRITE("jv(v, x) - 1j*yv(v, x)")},
    {" jve yve ", "for a real argument, jv and yv need no scaling"},
    {" sphericalbesselj sph_jn ", ITS_NAME("spherical_jn")},
    {" sphericalbessely sph_yn ", ITS_NAME("spherical_yn")},
    {" spherical_in ", WRITE("sqrt(pi/(2*x))*iv(n+0.5, x)")},
    {" spherical_kn ", WRITE("sqrt(pi/(2*x))*kv(n+0.5, x)")},
    {" airy airyai airybi ai bi ", "the Airy functions are airy_ai and airy_bi"},
    {" fresnel fresnels fresnelc ", "the Fresnel integrals are fresnel_s and fresnel_c"},
    {" sici sinint cosint sinintegral cosintegral ", "the sine and cosine integrals are si and ci"},
    {" ei expintegralei ", ITS_NAME("expi")},
    {" e1 expint expintegrale ", "the exponential integrals are expi(x), exp1(x) and expn(n, x)"},
    {" productlog lambert lambert_w ", ITS_NAME("lambertw")},
    {" elliptick ", ITS_NAME("ellipk")},
    {" elliptice ", ITS_NAME("ellipe, or ellipeinc(phi, m)")},
    {" ellipticf ellipf ", ITS_NAME("ellipkinc")},
    {" ellipj ", "Jacobi's elliptic functions are not built in"},
    {" dilog li2 ", "the dilogarithm of x is spence(1-x)"},
    {" riemann_zeta ", ITS_NAME("zeta")},
    {" dawson dawsonf ", ITS_NAME("dawsn")},
    {" faddeeva ", ITS_NAME("wofz")},
    {" inverseerf ", ITS_NAME("erfinv")},
    {" erfcinv ", WRITE("-ndtri(y/2)/sqrt(2)")},
    {" pnorm ", ITS_NAME("normcdf")},
    {" qnorm probit ", ITS_NAME("norminv")},
    {" normpdf dnorm ", WRITE("exp(-x^2/2)/sqrt(2*pi)")},
    {" sigmoid logistic ", ITS_NAME("expit")},
    {" legendre legendrep ", ITS_NAME("eval_legendre(n, x)")},
    {" hermite hermiteh ", ITS_NAME("eval_hermite(n, x)")},
    {" laguerre laguerrel eval_laguerre genlaguerre ", WRITE("eval_genlaguerre(n, alpha, x)")},
};

static const struct advice for_values[] = {
    {" i j im ", "the imaginary unit is written 1j"},
    {" oo infinity infty ", "infinity is written inf"},
    {" true false ", "true is 1, and false is 0"},
};

static const char *find_advice(const struct advice *table, size_t count, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < count; i++)
        for (const char *at = table[i].names + 1; *at; at += strcspn(at, " ") + 1)
            if (strcspn(at, " ") == length && strncasecmp(at, name, length) == 0)
                return table[i].words;
    return NULL;
}

/* What follows np. and its like; or NULL. */
static const char *without_module(const char *name)
{
    static const char modules[] =
        " np numpy math cmath sp scipy special sc mp mpmath sym sympy jnp torch Math integrate ";
    size_t length = strcspn(name, ".");
    for (const char *at = modules + 1; *at && name[length]; at += strcspn(at, " ") + 1)
        if (strcspn(at, " ") == length && strncmp(at, name, length) == 0)
            return strrchr(name, '.') + 1;
    return NULL;
}

/* As in k2 or J3: the function that takes the order as an argument; or NULL. */
static const char *bessel_of_any_order(const char *name)
{
    static const char *const general[] = {"jv", "yv", "iv", "kv"};
    bool is_order = name[1] && strspn(name + 1, "0123456789") == strlen(name + 1);
    for (size_t i = 0; i < COUNT_OF(general) && is_order; i++)
        if ((name[0] | 0x20) == general[i][0])
            return general[i];
    return NULL;
}

expr_id lower_refuse_function(struct lowering *lowering, const struct token *token)
{
    const struct name_text written = token_name(token);
    const char *bare = without_module(written.text), *name = bare ? bare : written.text;
    const struct excerpt safe = shown(token);
    if (bare && lower_is_callable(bare))
        return refuse(lowering, token,
                      "unknown function '%s'; write it without the module: %s(...)", safe.text,
                      bare);
    const char *advice = find_advice(for_functions, COUNT_OF(for_functions), name);
    struct suggestion nearest = {.wanted = name, .takes_only_slips = true};
    lower_offer_functions(lowering, &nearest);
    if (nearest.best[0] && (!advice || strcasecmp(nearest.best, name) == 0))
        return refuse(lowering, token, "unknown function '%s'; did you mean '%s'?", safe.text,
                      excerpt_of(nearest.best, strlen(nearest.best)).text);
    if (advice && (strcmp(name, "integral") == 0 || strcmp(name, "vector") == 0))
        return refuse(lowering, token, "%s", advice);
    if (advice)
        return refuse(lowering, token, "unknown function '%s'; %s", safe.text, advice);
    if (bessel_of_any_order(name))
        return refuse(lowering, token, "unknown function '%s'; the Bessel function is %s(%.9s, x)",
                      safe.text, bessel_of_any_order(name), name + 1);
    if (token_is_derivative(token))
        return refuse(lowering, token, "a derivative is written diff(EXPRESSION, x)");
    return refuse(lowering, token, "unknown function '%s'", safe.text);
}

bool lower_advise_on_name(struct lowering *lowering, const struct token *token)
{
    const struct name_text name = token_name(token);
    const char *bare = without_module(name.text), *member = strrchr(name.text, '.');
    const char *advice = find_advice(for_values, COUNT_OF(for_values), bare ? bare : name.text);
    if (!advice &&
        (token_is_derivative(token) || (token[1].kind == '/' && token[2].kind == TOKEN_NAME &&
                                        name.text[0] == 'd' && token_is_derivative(&token[2]))))
        advice = "a derivative is written diff(EXPRESSION, x)";
    if (!advice && bare)
        advice = "write it without the module";
    if (!advice && member && (strcmp(member, ".real") == 0 || strcmp(member, ".imag") == 0))
        advice = "the parts of z are real(z) and imag(z)";
    if (advice)
        refuse(lowering, token, "unknown name '%s'; %s", shown(token).text, advice);
    return advice != NULL;
}
