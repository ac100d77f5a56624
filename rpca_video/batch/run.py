"""A batch: from the paths on the command line to an outcome for each input, and a summary."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from rpca_video.batch.discovery import by_channel, find_inputs, name_results
from rpca_video.batch.outcome import Outcome, attempt
from rpca_video.batch.summary import renew_summary, summaries_listing
from rpca_video.batch.workers import run_on_cluster, run_on_processes
from rpca_video.errors import OutputError, RpcaVideoError, explain, writing_to
from rpca_video.frames import Progress
from rpca_video.options import BatchOptions, Settings
from rpca_video.output.html.index import check_index
from rpca_video.output.staging import sweep, workspace
from rpca_video.output.summary_table import SUMMARY_NAME, read_table
from rpca_video.pipeline.job import Job


class Batch:
    """The jobs for all the clips under some paths."""

    def __init__(self, paths: Sequence[Path], settings: Settings, options: BatchOptions) -> None:
        found = find_inputs(paths, options)
        clips = by_channel(found.inputs, settings.reading.channel)
        names = name_results(clips, options.folder)
        self.warnings: list[str] = []  # About the summary, not about any one input.
        self._options = options
        self._indexed = "html" in settings.output.write
        self._jobs = [
            Job(item.path, options.folder / name, _for(item.channel, settings), options.overwrite)
            for item, name in zip(clips, names, strict=True)
        ]
        self._failures = [Outcome.failure(path, None, error) for path, error in found.failures]
        # One file or frame folder, named as such: it needs no workers and no summary.
        self.single = len(paths) == 1 and [job.input for job in self._jobs] in ([], [paths[0]])

    def __len__(self) -> int:
        return len(self._jobs) + len(self._failures)

    def run(self, progress: Progress) -> Generator[Outcome]:
        """Yield an outcome for every input. Close it to stop the workers and clear up."""
        root = self._options.folder
        parents = {job.folder.parent for job in self._jobs}
        folders = {folder for parent in parents for folder in (parent, *parent.parents)}
        outcomes: list[Outcome] = []
        with writing_to(root):
            absent = [folder for folder in folders if not folder.exists()]
            _sweep_all(parents | {root})
        summarised = not self.single
        if summarised and self._jobs:
            read_table(root)
            if self._indexed:
                check_index(root)
            with writing_to(root), workspace(root / SUMMARY_NAME):
                pass  # An unwritable folder is one failure now, not one for each input.
        try:
            with closing(self._outcomes(progress)) as coming:
                for outcome in coming:
                    outcomes.append(outcome)
                    yield outcome
        finally:
            with suppress(OSError):  # The next run tries again.
                _sweep_all(parents)
            done = [each for each in outcomes if each.status == "done"]
            others = summaries_listing([each.folder for each in done if each.folder])
            if summarised and self._jobs and outcomes:
                renew_summary(root, outcomes, self.warnings.append, index=self._indexed)
                others.discard(root.resolve())
            self._renew(others, done)
            for folder in sorted(absent, reverse=True):
                with suppress(OSError):  # Only empty ones go.
                    folder.rmdir()

    def _renew(self, folders: set[Path], outcomes: list[Outcome]) -> None:
        """Keep earlier batches' summaries true. One that cannot be written fails no input."""
        for folder in folders:
            try:
                renew_summary(folder, outcomes, self.warnings.append)
            except OutputError as error:
                self.warnings.append(str(error))

    def _outcomes(self, progress: Progress) -> Generator[Outcome]:
        yield from self._failures
        pending = []
        for job in self._jobs:
            try:
                report = job.finished_report()
            except (RpcaVideoError, OSError) as error:
                yield Outcome.failure(job.input, job.folder, explain(error))
                continue
            if report is None:
                pending.append(job)
            else:
                yield Outcome(job.input, job.folder, "skipped", report)
        if not pending:
            return
        # Only beside the results that it describes can a summary be checked for edits.
        self._renew(summaries_listing([job.folder for job in pending if job.folder.exists()]), [])
        if self._options.scheduler is not None:
            yield from run_on_cluster(pending, self._options.scheduler)
        elif self.single:
            yield attempt(pending[0], progress)
        else:
            yield from run_on_processes(pending, self._options.jobs or 1, progress)


def _for(channel: int | None, settings: Settings) -> Settings:
    reading = settings.reading
    return replace(settings, reading=replace(reading, channel=channel or reading.channel))


def _sweep_all(folders: set[Path]) -> None:
    for folder in folders:
        sweep(folder)
