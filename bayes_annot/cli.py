"""The command line. Results go to standard output, and progress and warnings to standard error.

Commands import what they need when they run, so that `--help` is quick.
"""

import atexit
import gc
import re
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import bayes_annot as ba
from bayes_annot.errors import AnnotationWarning, DataError, PartlyReplaced
from bayes_annot.inference.distributed import is_partitioned

if TYPE_CHECKING:
    from bayes_annot.fitted import Fit, Score

app = typer.Typer(
    help="What is probably true, how good each annotator is, and how sure we are, from ratings that disagree.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


WRITTEN = (
    "consensus.csv",
    "class_probabilities.csv",
    "ranking.csv",
    "annotators.csv",
    "drift.csv",
    "fit.nc",
    "report.html",
)
FILE_HELP = "Ratings or pairwise comparisons: a table in CSV, Excel, Parquet or JSON, or a platform's export."
File = Annotated[Path, typer.Argument(help=FILE_HELP, metavar="FILE", show_default=False)]
SavedFit = Annotated[
    Path, typer.Argument(help="The fit.nc or folder that `fit` wrote.", metavar="FIT", show_default=False)
]
Item = Annotated[list[str] | None, _option("The item's column. Join several with commas, or repeat.", "COLUMN")]
Annotator = Annotated[
    list[str] | None, _option("The annotator's column, or False. Join several with commas, or repeat.", "COLUMN")
]
Rating = Annotated[
    list[str] | None,
    _option("The rating's column, a column for each question, or the annotators' columns of a wide table.", "COLUMN"),
]
Header = Annotated[str | None, _option("False if the file has no header, as with --no-header.", "BOOL")]
NoHeader = Annotated[bool, typer.Option("--no-header", help="Number the file's rows and columns from 1.")]
Levels = Annotated[list[str] | None, _option("The scale, most negative first: with commas, or repeated.", "A,B,...")]
Missing = Annotated[list[str] | None, _option('Codes for "no rating", as in --missing=-1,99.', "A,B,...")]
Count = Annotated[str | None, _option("The column that says how many items a row stands for, or False.", "COLUMN")]
Duplicates = Annotated[str | None, _option("Repeat readings: keep (the default), first, last or error.", "RULE")]
Bins = Annotated[
    str | None, _option("Group a long scale: auto (the default), common, own, none, a number, or edges like 5,10.", "N")
]
Gold = Annotated[str | None, _option("The known truth of some items: a file, or a column of FILE.", "FILE")]
Positive = Annotated[str | None, _option("The positive class, or all positive grades, as in 3,4 or 4,", "CLASS")]
Truth = Annotated[str | None, _option("What is to be found: binary, grade or class.", "KIND")]
DecidingLevel = Annotated[str | None, _option("The lowest level that means positive.", "LEVEL")]
Probabilities = Annotated[Path | None, _option("A model's probabilities, by item and class.", "FILE")]
Features = Annotated[Path | None, _option("A table of numbers that describe the items.", "FILE")]
Format = Annotated[str | None, _option("The file's form, if it is not recognised; counts for votes by level.", "NAME")]
Encoding = Annotated[str | None, _option("The encoding of the text files, if it is detected wrongly.", "NAME")]
Condition = Annotated[str | None, _option("The column of the modality or prompt, or False.", "COLUMN")]
Cluster = Annotated[str | None, _option("The column of the patient or document.", "COLUMN")]
ItemData = Annotated[str | None, _option("Facts by item: a file, or columns of FILE.", "FILE")]
AnnotatorData = Annotated[str | None, _option("Facts by annotator: a file, or columns of FILE.", "FILE")]
Reference = Annotated[list[str] | None, _option("The annotators whose common judgement is the truth.", "A,B,...")]
Question = Annotated[str | None, _option("The column of the question, aspect or tag, or False.", "COLUMN")]
Ticks = Annotated[str | None, _option('Cells list the ticked labels, joined by this text, as in --ticks="|".', "TEXT")]
Time = Annotated[str | None, _option("The column of the time or the order of the work, or False.", "COLUMN")]
Left = Annotated[str | None, _option("For pairwise comparisons, the column of the left object.", "COLUMN")]
Right = Annotated[str | None, _option("The column of the right object.", "COLUMN")]
Winner = Annotated[str | None, _option("The column that says which of them won.", "COLUMN")]
Prompt = Annotated[list[str] | None, _option("The column of the prompt that both responded to, or False.", "COLUMN")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bayes-annot {version('bayes-annot')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    pass


@app.command()
def demo(out: Annotated[Path | None, _option("Also write the results to this folder.", "DIR")] = None) -> None:
    """Fit the bundled simulated reader study, and print each reader's AUC with its interval."""
    if out is not None:
        _check_folder(out)
    data = ba.example()
    print(f"A simulated reader study, without its truth.\n{data!r}\n")
    _deliver(ba.fit(data, "binormal", method="nuts", seed=1), out)


@app.command()
def fit(
    context: typer.Context,
    file: File,
    out: Annotated[Path, _option("The folder for the results.", "DIR")],
    model: Annotated[
        str,
        typer.Option(
            help="auto, latent_trait, latent_grade, look_alike, empirical_roc, binormal, dawid_skene, expertise, "
            "majority_vote, mean_rating or preference.",
            metavar="NAME",
        ),
    ] = "auto",
    truth: Truth = None,
    method: Annotated[str, typer.Option(help="auto, nuts, laplace, map or ml.", metavar="NAME")] = "auto",
    group: Annotated[list[str] | None, _option("Annotators who share mistakes. Repeat for more.", "A,B,...")] = None,
    prevalence: Annotated[float | None, _option("The share of positives, if it is known.", "P")] = None,
    deciding_level: DecidingLevel = None,
    seed: Annotated[int | None, _option("Makes the fit repeatable.", "N")] = None,
    draws: Annotated[int | None, _option("Draws: of each chain for nuts, in all for laplace.", "N")] = None,
    tune: Annotated[int | None, _option("Tuning steps of each chain, for nuts.", "N")] = None,
    chains: Annotated[int | None, _option("Chains, for nuts.", "N")] = None,
    target_accept: Annotated[float | None, _option("Raise toward 1 if nuts diverges.", "P")] = None,
    max_iter: Annotated[int | None, _option("The most passes of EM.", "N")] = None,
    tol: Annotated[float | None, _option("EM stops at this gain for each rating.", "X")] = None,
    restarts: Annotated[int | None, _option("Extra starts of EM.", "N")] = None,
    accelerate: Annotated[bool | None, typer.Option(help="Whether EM is accelerated.", show_default=False)] = None,
    scheduler: Annotated[str | None, _option("Fit on a Dask cluster: its address, or local.", "ADDRESS")] = None,
    item: Item = None,
    annotator: Annotator = None,
    rating: Rating = None,
    levels: Levels = None,
    missing: Missing = None,
    count: Count = None,
    duplicates: Duplicates = None,
    bins: Bins = None,
    gold: Gold = None,
    positive: Positive = None,
    features: Features = None,
    probabilities: Probabilities = None,
    format: Format = None,
    encoding: Encoding = None,
    header: Header = None,
    no_header: NoHeader = False,
    condition: Condition = None,
    cluster: Cluster = None,
    item_data: ItemData = None,
    annotator_data: AnnotatorData = None,
    reference: Reference = None,
    question: Question = None,
    ticks: Ticks = None,
    time: Time = None,
    left: Left = None,
    right: Right = None,
    winner: Winner = None,
    prompt: Prompt = None,
    formula: Annotated[
        list[str] | None, _option('For truth, skill, leniency or bias, as in "skill ~ years". Repeat for more.', "TEXT")
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Fit a model, print a summary, and write consensus.csv, annotators.csv, fit.nc and report.html.

    For grades and classes, class_probabilities.csv is written too, and with times, drift.csv. For pairs, ranking.csv
    replaces consensus.csv.
    """
    _check_folder(out)
    for name in WRITTEN:
        _check_not_input(out / name, file, gold, features, probabilities, item_data, annotator_data)
    if target_accept is not None and method not in ("auto", "nuts"):
        raise DataError(f"--target-accept is an option of the method nuts, not of {method}.")
    options = _given(context, "draws", "tune", "chains", "max_iter", "tol", "restarts", "accelerate")
    if target_accept is not None:
        options["sampler_options"] = {"target_accept": target_accept}
    if formula:
        options["formulas"] = _formulas(formula)
    chosen = _model(model, group, prevalence, deciding_level)
    data: Any = file
    if scheduler is not None or is_partitioned(file):
        options |= _read_options(context) | {"scheduler": scheduler}
        options |= {name: out / name for name in ("consensus", "class_probabilities")}
    else:
        from bayes_annot.api import read_for

        data, options["truth"] = read_for(file, chosen, _read_options(context))
        if not quiet:
            print(repr(data), file=sys.stderr)
    _deliver(ba.fit(data, chosen, method=method, seed=seed, progress=not quiet, **options), out, "consensus" in options)


@app.command()
def inspect(
    context: typer.Context,
    file: File,
    item: Item = None,
    annotator: Annotator = None,
    rating: Rating = None,
    levels: Levels = None,
    missing: Missing = None,
    count: Count = None,
    duplicates: Duplicates = None,
    bins: Bins = None,
    gold: Gold = None,
    positive: Positive = None,
    features: Features = None,
    probabilities: Probabilities = None,
    format: Format = None,
    encoding: Encoding = None,
    header: Header = None,
    no_header: NoHeader = False,
    truth: Truth = None,
    deciding_level: DecidingLevel = None,
    condition: Condition = None,
    cluster: Cluster = None,
    item_data: ItemData = None,
    annotator_data: AnnotatorData = None,
    reference: Reference = None,
    question: Question = None,
    ticks: Ticks = None,
    time: Time = None,
    left: Left = None,
    right: Right = None,
    winner: Winner = None,
    prompt: Prompt = None,
) -> None:
    """Show how a file is understood: columns, scale, counts, overlap, and all that is dropped or merged."""
    from bayes_annot.api import read_for
    from bayes_annot.data.phrases import bare
    from bayes_annot.reading.describe import describe
    from bayes_annot.reading.pairs.describe import describe_pairs

    data = read_for(file, "auto", _read_options(context))[0]
    if isinstance(data, ba.Pairs):
        print(describe_pairs(data))
        return
    print(describe(data))
    with suppress(DataError):  # no two annotators share items, as the overlap has just shown
        table = ba.inter_rater(data).rename(index=bare)
        print("\nAgreement, with 95% intervals\n" + indent(table.to_string(float_format="{:.3f}".format), "  "))


@app.command()
def predict(
    context: typer.Context,
    fit: SavedFit,
    file: File,
    out: Annotated[Path, _option("The CSV file to write.", "FILE")],
    class_probabilities: Annotated[Path | None, _option("Also write each class's probability here.", "FILE")] = None,
    item: Item = None,
    annotator: Annotator = None,
    rating: Rating = None,
    missing: Missing = None,
    count: Count = None,
    duplicates: Duplicates = None,
    features: Features = None,
    probabilities: Probabilities = None,
    format: Format = None,
    encoding: Encoding = None,
    header: Header = None,
    no_header: NoHeader = False,
    condition: Condition = None,
    item_data: ItemData = None,
    question: Question = None,
    ticks: Ticks = None,
    time: Time = None,
    left: Left = None,
    right: Right = None,
    prompt: Prompt = None,
) -> None:
    """Write the consensus of new items, or the chances of each answer to new pairs, from a saved fit."""
    from bayes_annot.data.phrases import counted
    from bayes_annot.results.files import require_writable, write_csv, write_together

    for path in filter(None, (out, class_probabilities)):
        _check_not_input(path, fit, fit / "fit.nc", file, features, probabilities, item_data)
        require_writable(path.parent)
    if class_probabilities is not None and class_probabilities.resolve() == out.resolve():
        raise DataError(f"{out} cannot hold both tables. Give --class-probabilities another name.")
    fitted, options = ba.load(fit), _read_options(context)
    tables = {out: fitted.predict(file, **options)}
    if class_probabilities is not None:
        with warnings.catch_warnings(action="ignore", category=AnnotationWarning):  # they have just been shown
            tables[class_probabilities] = fitted.class_probabilities(file, **options)
    write_together({path: partial(write_csv, table) for path, table in tables.items()})
    what, noun = ("chances", "comparison") if isinstance(fitted.model, ba.Preference) else ("consensus", "item")
    print(f"Wrote the {what} of {counted(len(tables[out]), noun)} to {' and '.join(map(str, tables))}.")


@app.command()
def plan(
    context: typer.Context,
    fit: SavedFit,
    budget: Annotated[int | None, _option("Plan this many more ratings, and write them to --out.", "N")] = None,
    out: Annotated[Path | None, _option("The CSV file for that plan.", "FILE")] = None,
    new: Annotated[
        Path | None, _option("Plan for this new batch of ratings, and not the fitted items.", "FILE")
    ] = None,
    annotators: Annotated[list[str] | None, _option("Those who are available.", "A,B,...")] = None,
    candidates: Annotated[Path | None, _option("The allowed pairs of item and annotator.", "FILE")] = None,
    per_annotator: Annotated[int | None, _option("The most new ratings for one annotator.", "N")] = None,
    ratings_per_item: Annotated[list[str] | None, _option("Foretell the accuracy at these.", "1,3,...")] = None,
    item: Item = None,
    annotator: Annotator = None,
    rating: Rating = None,
    missing: Missing = None,
    duplicates: Duplicates = None,
    format: Format = None,
    encoding: Encoding = None,
    item_data: ItemData = None,
    question: Question = None,
    ticks: Ticks = None,
    time: Time = None,
) -> None:
    """Print the share of labels that each number of ratings an item would get right, or plan which ratings to buy."""
    from bayes_annot.data.phrases import counted
    from bayes_annot.results.files import require_writable, write_csv, write_together

    of_plan = _given(context, "new", "candidates", "per_annotator") | _read_options(context)
    if annotators:
        of_plan["annotators"] = _values(annotators)
    if (budget is None) != (out is None) or (budget is None and of_plan):
        raise DataError("To plan which ratings to buy, give both --budget and --out.")
    if out is not None:
        _check_not_input(out, fit, fit / "fit.nc", new, candidates, item_data)
        require_writable(out.parent)
    fitted = ba.load(fit)
    if budget is None or ratings_per_item:
        sizes = [int(size) if size.isdecimal() else size for size in _values(ratings_per_item or [])] or None
        table = fitted.expected_accuracy(sizes).reset_index().to_string(index=False, float_format="{:.3f}".format)
        print(f"Share of labels that would be right, with 95% intervals:\n{table}")
    if budget is not None and out is not None:
        pairs = fitted.next_ratings(budget, **of_plan)
        write_together({out: partial(write_csv, pairs.set_index("item"))})
        print(f"Wrote a plan of {counted(len(pairs), 'rating')} to {out}.")


@app.command()
def report(
    fit: SavedFit,
    out: Annotated[Path, _option("The HTML file to write.", "FILE")],
    title: Annotated[str | None, _option("The page's heading.", "TEXT")] = None,
    by: Annotated[str | None, _option("The fact by item to give a leaderboard for.", "COLUMN")] = None,
    margin: Annotated[float | None, _option("The margin of non-inferiority between conditions.", "X")] = None,
    score: Annotated[str | None, _option("Their endpoint: auc, sensitivity or specificity.", "NAME")] = None,
    level: Annotated[
        str | None, _option("For the last two, the lowest level that is called positive.", "LEVEL")
    ] = None,
) -> None:
    """Write a saved fit as one HTML page that needs no network."""
    from bayes_annot.results.files import require_writable

    _check_not_input(out, fit, fit / "fit.nc")
    require_writable(out.parent)
    ba.load(fit).report(out, title=title, by=by, margin=margin, score=cast("Score | None", score), level=level)
    print(f"Wrote {out}.")


@app.command()
def sbc(
    model: Annotated[str, typer.Argument(help="The name of a model.", metavar="MODEL", show_default=False)],
    n: Annotated[int, typer.Option(help="The number of simulated studies.", metavar="N")] = 200,
    method: Annotated[str, typer.Option(help="nuts or laplace.", metavar="NAME")] = "nuts",
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
) -> None:
    """Simulation-based calibration: see whether a model's intervals hold on studies drawn from its prior."""
    print(ba.sbc(model, n, method=method, seed=seed).to_string(float_format="{:.2f}".format))


def _model(name: str, groups: list[str] | None, prevalence: float | None, deciding_level: str | None) -> Any:
    if not groups and prevalence is None:
        return name
    if name not in ("auto", "latent_trait"):
        raise DataError(f"--group and --prevalence belong to the model latent_trait, not {name}.")
    members = [[part.strip() for part in group.split(",")] for group in groups or []]
    return ba.LatentTrait(groups=members, prevalence=prevalence, deciding_level=deciding_level)


def _formulas(texts: list[str]) -> dict[str, str]:
    sides = [text.partition("~") for text in texts]
    found = {left.strip(): right.strip() for left, _, right in sides}
    if len(found) < len(texts) or not all(found.values()):
        raise DataError(
            'Give one --formula for each of truth, skill, leniency and bias, as in --formula "skill ~ years".'
        )
    return found


def _deliver(result: "Fit", out: Path | None, on_cluster: bool = False) -> None:
    """A fit on a cluster has already written its tables by item, to folders."""
    from bayes_annot.results.files import Writer, write_csv, write_together

    summary = result.summary()
    if out is not None:
        is_of_pairs = isinstance(result.model, ba.Preference)
        has_items = result.data is not None and not is_of_pairs
        writers: dict[str, Writer] = {"consensus.csv": partial(write_csv, result.consensus())} if has_items else {}
        if is_of_pairs:
            rates = result.win_rate()[["estimate", "low", "high"]].set_axis(["win_rate", "win_low", "win_high"], axis=1)
            writers["ranking.csv"] = partial(write_csv, result.ranking().join(rates))
        has_levels = not is_of_pairs and not result._record.layout.truth.has_roc
        if has_items and (has_levels or (out / "class_probabilities.csv").exists()):  # or that would be stale
            writers["class_probabilities.csv"] = partial(write_csv, result.class_probabilities())
        if isinstance(data := result.data, ba.Ratings) and data.times is not None and not data.is_anonymous:
            writers["drift.csv"] = partial(write_csv, result.drift())
        elif (out / "drift.csv").exists():  # an earlier fit's rows would be stale
            writers["drift.csv"] = partial(write_csv, result.annotators().iloc[:0, :0])
        writers |= {
            "annotators.csv": partial(write_csv, result.annotators()),
            "fit.nc": result.save,
            "report.html": result.report,
        }
        write_together({out / name: write for name, write in writers.items()})
        folders = ("consensus/, " + "class_probabilities/, " * has_levels) * on_cluster
        summary += f"\n\nWrote {folders}{', '.join(writers)} to {out}."
    print(summary)


def _given(context: typer.Context, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := context.params.get(name)) not in (None, (), [])}


def _read_options(context: typer.Context) -> dict[str, Any]:
    options = _given(context, "count", "duplicates", "gold", "positive", "features", "format", "bins")
    options |= _given(context, "probabilities", "truth", "deciding_level", "condition", "cluster", "encoding")
    options |= _given(context, "left", "right", "winner", "question", "ticks", "time")
    for name, text in _given(context, "item_data", "annotator_data").items():
        options[name] = text if Path(text).exists() or len(names := _columns([text])) == 1 else names
    if "," in (positive := options.get("positive", "")):
        options["positive"] = positive.removesuffix(",").split(",")
    for name, columns in _given(context, "item", "annotator", "rating", "prompt").items():
        names = _columns(columns)
        options[name] = names[0] if len(names) == 1 else names
    for name, values in _given(context, "levels", "missing", "reference").items():
        options[name] = _values(values)
    for name in ("annotator", "count", "condition", "gold", "prompt", "question", "time"):
        if str(options.get(name)).lower() == "false":
            options[name] = False
    if context.params.get("no_header") or context.params.get("header") is not None:
        options["header"] = not context.params["no_header"] and _yes_or_no("--header", context.params["header"])
    if bins := options.get("bins"):
        options["bins"] = _bins(bins)
    return options


def _values(given: list[str]) -> list[str]:
    """A flag that is given once has commas between its values, and a backslash before a comma within one."""
    parts = given if len(given) > 1 else [part.strip() for part in re.split(r"(?<!\\),", given[0])]
    return [part.replace("\\,", ",") for part in parts]


def _yes_or_no(flag: str, text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise DataError(f"{flag} must be True or False, not {text!r}.")
    return text.lower() == "true"


def _bins(text: str) -> Any:
    """A comma or a decimal point makes edges, so that "5," and "5.0" are one edge and "5" is five bins."""
    if "," in text or "." in text:
        return [edge.strip() for edge in text.split(",") if edge.strip()]
    return int(text) if text.isdecimal() else None if text.lower() == "none" else text


def _columns(given: list[str]) -> list[str]:
    """Commas part the names, unless a space follows, as in the heading "Surname, name", or a backslash comes first."""
    return [name.replace("\\,", ",") for text in given for name in re.split(r"(?<!\\),(?! )", text)]


def _check_folder(out: Path) -> None:
    """Before a long fit rather than after it."""
    from bayes_annot.results.files import require_writable

    try:
        require_writable(out)
    except DataError as error:
        raise DataError(f"--out takes a folder for the results. {error}") from None


def _check_not_input(out: Path, *inputs: Path | str | None) -> None:
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise DataError(f"{out} is one of the inputs, and writing there would destroy it. Give --out another name.")


def _inert(message: object) -> str:
    from bayes_annot.data.phrases import inert

    return inert(str(message))


def _show_warning(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
    print(f"{'Warning' if category is AnnotationWarning else category.__name__}: {_inert(message)}", file=sys.stderr)


def main() -> None:
    gc.set_threshold(50_000)  # imports make a great many objects, and none of them is garbage
    atexit.register(gc.freeze)  # nor need they be searched for garbage on the way out
    if hasattr(sys.stdout, "reconfigure"):  # ids may hold letters that the console's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app()
    except DataError as error:
        print(f"Error: {_inert(error)}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        rest = "" if isinstance(error, PartlyReplaced) else " Earlier results are untouched."
        print(f"Error: {_inert(place)}{_inert(error.strerror or error)}.{rest}", file=sys.stderr)
        sys.exit(2)
