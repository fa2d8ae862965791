"""The same work in other programs."""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn import kernel_ridge, linear_model, model_selection, svm

from app.core.genotypes.centred import Centred
from app.core.genotypes.packed import MISSING, unpack
from app.core.methods.elastic_net import ElasticNet
from app.core.methods.krr import Krr
from app.core.methods.svr import Svr
from app.core.methods.tuning import Problem
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference
from benchmarks.measure import Run, measured
from benchmarks.trials import Trial

BGLR = """
arguments <- commandArgs(TRUE)
y <- scan(arguments[2], quiet = TRUE)
X <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), nrow = length(y), byrow = TRUE)
cat(system.time(BGLR::BGLR(y, ETA = list(list(X = X, model = "BayesB")), verbose = FALSE))[["elapsed"]])
"""


def janusx(trial: Trial, *options: str) -> Run:
    """JanusX takes the reference and the calves as one file, and predicts whoever has no record."""
    everyone = trial.herd.genotypes.animals
    bed = trial.plink("everyone", np.arange(len(everyone)))[0]
    y = np.where(np.isin(np.arange(len(everyone)), trial.measured), trial.herd.phenotypes.round(5).astype(str), "NA")
    with tempfile.TemporaryDirectory(dir=trial.root) as folder:
        Path(folder, "y.tsv").write_text("id\ty\n" + "".join(f"{a}\t{b}\n" for a, b in zip(everyone, y, strict=True)))
        command = ["jx", "gs", "-bfile", bed.with_suffix(""), "-p", "y.tsv", "-n", "0", "-o", "out", *options]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process, measured(process.pid) as run:
            process.wait()
        lines = Path(folder, "out", "everyone.y.gebv.tsv").read_text().splitlines()[1:]
    run.accuracy = trial.accuracy({line.split()[0]: float(line.split()[1]) for line in lines})
    return run


def bglr_bayes_b(Z: np.ndarray, y: np.ndarray) -> Run:
    """The call alone, with its default chain of 1,500 iterations."""
    with tempfile.TemporaryDirectory() as folder:
        Z.astype(float).tofile(Path(folder, "Z"))
        np.savetxt(Path(folder, "y"), y)
        Path(folder, "bglr.R").write_text(BGLR)
        return Run(float(subprocess.check_output(["Rscript", "bglr.R", "Z", "y"], cwd=folder)))


def sklearn_stacking(trial: Trial) -> Run:
    """The default stack's grids, searched by scikit-learn on all cores, from calls already in memory.

    It is spared the stack's fourth learner, GBLUP.
    """
    calls = unpack(trial.herd.genotypes.calls, trial.n_markers)
    rows = trial.measured
    p = np.ma.masked_equal(calls[rows], MISSING).mean(axis=0).data / 2
    scale = np.sum(2 * p * (1 - p))
    records = Records(rows, trial.herd.phenotypes[rows], np.ones(len(rows)))
    problem = Problem.of(Reference(Centred(trial.herd.genotypes.calls, p), rows), records, "markers")
    spread = scale * problem.features.mean_square_distance
    svr, krr, net = ([point for path in m.grid(problem) for point in path] for m in (Svr(), Krr(), ElasticNet()))
    svr = [point | {"gamma": point["gamma"] / spread} for point in svr]
    krr = [
        {"kernel": "rbf", "alpha": point["alpha"], "gamma": point["gamma"] / spread}
        if point["gamma"]
        else {"alpha": point["alpha"] * spread / 2}
        for point in krr
    ]
    searches = [(svm.SVR(), svr), (kernel_ridge.KernelRidge(), krr), (linear_model.ElasticNet(), net)]
    folds = model_selection.KFold(5, shuffle=True, random_state=0)
    held_out = []
    calves = []
    with measured(os.getpid()) as run, warnings.catch_warnings(action="ignore"):
        X = np.where(calls == MISSING, 0, calls - 2 * p)
        for learner, grid in searches:
            points = [{name: [value] for name, value in point.items()} for point in grid]
            search = model_selection.GridSearchCV(
                learner, points, cv=folds, scoring="neg_mean_squared_error", n_jobs=-1
            )
            best = search.fit(X[rows], problem.y).best_estimator_
            held_out.append(model_selection.cross_val_predict(best, X[rows], problem.y, cv=folds, n_jobs=-1))
            calves.append(best.predict(X))
        meta = linear_model.LinearRegression(positive=True).fit(np.transpose(held_out), problem.y)
        found = meta.predict(np.transpose(calves))
    run.accuracy = trial.accuracy(dict(zip(trial.herd.genotypes.animals, found, strict=True)))
    return run
