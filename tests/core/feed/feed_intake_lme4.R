# Makes feed_intake_lme4.csv, the values that test_feed_intake.py compares with. From the project's root:
#   python -m tests.formats.test_feed_intake | Rscript tests/core/feed/feed_intake_lme4.R > tests/formats/feed_intake_lme4.csv
library(lme4)
d <- subset(read.csv(file("stdin")), days_in_milk >= 50 & days_in_milk <= 200 & !is.na(intake))
calved <- as.Date(d$calving_date)
d$season <- paste(format(calved, "%Y"), quarters(calved))
age <- d$age_at_calving
d$class <- ifelse(d$parity == 1, paste("1", cut(age, c(0, 23, 24, 25, 26, Inf))),
           ifelse(d$parity == 2, paste("2", cut(age, c(0, 35, 36, 37, 38, 39, 40, Inf))),
                                 paste("3", cut(age, c(0, 48, 49, 50, 51, 56, 61, 69, Inf)))))
d$energy <- (0.0929 * d$fat + 0.0563 * d$protein + 0.0395 * d$lactose) * d$milk
d$e <- resid(lmer(intake ~ season + class + days_in_milk + energy + I(body_weight^0.75) + (1 | ration), d))
v <- as.data.frame(VarCorr(lmer(e ~ (1 | animal_id), d)))$vcov
n <- tapply(d$e, d$animal_id, length)
write.csv(data.frame(animal_id = names(n), rfi = round(tapply(d$e, d$animal_id, mean), 6), weeks = n,
                     record_weight = round(n / (1 + (n - 1) * v[1] / sum(v)), 4)), row.names = FALSE, quote = FALSE)
