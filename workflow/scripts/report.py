"""Write the report."""

from reweigh.report.study_page import write_study_page
from reweigh.study.jobs import run

run(write_study_page)
