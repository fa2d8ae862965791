# Writes rrblup_reference.csv: a simulated trial, and rrBLUP's REML fit of it with a fixed effect and a covariate.
library(rrBLUP)
set.seed(1)
n <- 150
p <- runif(120, 0.1, 0.9)
calls <- sapply(p, function(q) rbinom(n, 2, q))
pen <- sample(letters[1:6], n, replace = TRUE)
age <- round(runif(n, 300, 500))
y <- round(drop(calls %*% rnorm(120, 0, 0.15)) + match(pen, letters) + 0.02 * age + rnorm(n), 4)
q <- colMeans(calls) / 2
Z <- sweep(calls, 2, 2 * q)
fit <- mixed.solve(y, K = tcrossprod(Z) / sum(2 * q * (1 - q)), X = model.matrix(~ pen + age))
write.csv(data.frame(
  calls = apply(calls, 1, paste, collapse = ""), pen, age, y,
  gebv = signif(fit$u, 7), genetic = signif(fit$Vu, 7), residual = signif(fit$Ve, 7),
  effect = signif(c(fit$beta, rep(NA, n - 7)), 7)
), "rrblup_reference.csv", row.names = FALSE, quote = FALSE)
