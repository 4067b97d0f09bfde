# R's side of make_references.py: reads a JSON list of cases on standard input, and prints a fit for each.
# The one argument is the folder that the cases' datasets are relative to.

suppressPackageStartupMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-16, mxitnr = 1000, pmin = 1e-15)

# glm stops when the deviance settles, which leaves half the digits of the coefficients. Restarts find the rest.
RESTARTS <- 60
TIGHT <- glm.control(epsilon = 1e-13, maxit = 200)

family_of <- function(case) {
  switch(case$family,
    gaussian = gaussian(),
    binomial = binomial(),
    poisson = poisson(),
    gamma = Gamma(case$link),
    tweedie = statmod::tweedie(var.power = case$power, link.power = 0),
    negative_binomial = MASS::negative.binomial(case$theta)
  )
}

repeated <- function(case, table) {
  if (is.null(case$weights)) table else table[rep(seq_len(nrow(table)), table[[case$weights]]), ]
}

formula_of <- function(case) {
  reformulate(c(case$features, if (!is.null(case$offset)) sprintf("offset(%s)", case$offset)), case$target)
}

unpenalized <- function(case, table) {
  table <- repeated(case, table)
  estimates_theta <- isTRUE(case$estimate_theta)
  fit <- NULL
  for (restart in seq_len(RESTARTS)) {
    fit <- if (estimates_theta) {
      MASS::glm.nb(formula_of(case), table, start = coef(fit), control = TIGHT)
    } else {
      glm(formula_of(case), family_of(case), table, start = coef(fit), control = TIGHT)
    }
  }
  report <- summary(fit, dispersion = if (case$family == "negative_binomial") 1)
  list(
    solver = if (estimates_theta) "R MASS::glm.nb" else "R glm",
    intercept = coef(fit)[[1]], coef = unname(coef(fit)[-1]),
    std_err = unname(coef(report)[, 2]), p_values = unname(coef(report)[, 4]),
    dispersion = report$dispersion, deviance = deviance(fit), null_deviance = fit$null.deviance,
    df_residual = fit$df.residual, aic = if (case$family == "tweedie") tweedie::AICtweedie(fit) else fit$aic,
    theta = fit$theta, theta_std_err = fit$SE.theta
  )
}

multinomial <- function(case, table) {
  table <- repeated(case, table)
  table[[case$target]] <- factor(table[[case$target]])
  fit <- nnet::multinom(formula_of(case), table, reltol = 0, abstol = 0, maxit = 10000, Hess = TRUE, trace = FALSE)
  list(
    solver = "R nnet::multinom", intercept = unname(coef(fit)[, 1]), coef = unname(coef(fit)[, -1]),
    std_err = unname(summary(fit)$standard.errors), deviance = deviance(fit), aic = fit$AIC
  )
}

penalized <- function(case, table) {
  every_level <- lapply(Filter(is.factor, table[case$features]), contrasts, contrasts = FALSE)
  x <- model.matrix(reformulate(case$features), table, contrasts.arg = if (length(every_level)) every_level)[, -1]
  fit <- glmnet(
    x, table[[case$target]],
    family = if (case$family == "negative_binomial") family_of(case) else case$family,
    weights = if (!is.null(case$weights)) table[[case$weights]],
    offset = if (!is.null(case$offset)) table[[case$offset]],
    # The last alpha, repeated, serves as the restarts do for glm.
    alpha = case$l1_ratio, lambda = case$alpha * c(8, 4, 2, rep(1, RESTARTS)),
    standardize = isTRUE(case$standardize), thresh = 1e-26, maxit = 1e8
  )
  last <- as.numeric(coef(fit)[, length(fit$lambda)])
  list(solver = "R glmnet", intercept = last[1], coef = last[-1])
}

solve_case <- function(case) {
  table <- read.csv(file.path(commandArgs(TRUE)[1], case$dataset), stringsAsFactors = TRUE)
  solver <- if (case$alpha > 0) penalized else if (case$family == "multinomial") multinomial else unpenalized
  Filter(Negate(is.null), solver(case, table))
}

cases <- jsonlite::fromJSON(readLines(file("stdin")), simplifyDataFrame = FALSE)
cat(jsonlite::toJSON(lapply(cases, solve_case), auto_unbox = TRUE, digits = I(17)))
