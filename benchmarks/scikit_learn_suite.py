"""Run scikit-learn's own tests of its support vector machines, as installed, on our classes."""

import collections
import importlib.util
import os
import sys

import pytest
import sklearn
from sklearn import svm

from expfam_cvx import estimators

NAMES = ("SVC", "NuSVC", "OneClassSVM", "SVR")
FILES = ("test_svm", "test_sparse")


class Tally:
    """A pytest plug-in. Many cases test only LinearSVC or NuSVR, so it notes which fit ours."""

    def __init__(self):
        self.current, self.ours, self.outcomes = None, set(), {}
        self.failures = collections.Counter()

    def watch(self, kind):
        check = kind._validate_params  # the first thing that fit does

        def noted(estimator):
            self.ours.add(self.current)
            return check(estimator)

        kind._validate_params = noted

    @pytest.fixture
    def global_random_seed(self):
        return 42  # scikit-learn's default

    def pytest_runtest_setup(self, item):
        self.current = item.nodeid

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.passed
        if report.failed:
            test = report.nodeid.partition("::")[2].partition("[")[0]
            self.failures[test, report.longrepr.reprcrash.message.strip().splitlines()[0][:45]] += 1


def main(options):
    tally = Tally()
    for name in NAMES:
        tally.watch(getattr(estimators, name))
        setattr(svm, name, getattr(estimators, name))
    paths = [importlib.util.find_spec(f"sklearn.svm.tests.{file}").origin for file in FILES]
    quiet = ["-q", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
    pytest.main([*paths, "--noconftest", "-c", os.devnull, *quiet, *options], plugins=[tally])
    print(f"\nscikit-learn {sklearn.__version__}")
    for title, cases in (("All cases", tally.outcomes), ("Those that fit our classes", tally.ours)):
        passed = sum(tally.outcomes[case] for case in cases)
        print(f"{title}: {passed} of {len(cases)} pass ({passed / max(len(cases), 1):.1%})")
    for (test, message), count in tally.failures.most_common():
        print(f"{count:3} {test}: {message}")


if __name__ == "__main__":
    main(sys.argv[1:])
