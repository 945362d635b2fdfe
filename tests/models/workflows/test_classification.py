"""One synthetic lake, in which each job is a case."""

import pytest

from tests.support.site import dump, job, pick, step
from tests.support.xalt_records import PYTHON, json_lines, python, run

MD, BIO, DFT = "molecular_dynamics", "bioinformatics", "electronic_structure"
GMX, SAMTOOLS = "/opt/apps/gromacs/bin/gmx_mpi", "/opt/apps/bin/samtools"
TORCH_LIBRARY = "/home/ann/env/lib/python3.11/site-packages/torch/lib/libtorch_cuda.so"
UNKNOWN = ("unknown", None, None, None)
GPU = "cpu=1,gres/gpu={},node=1"


def modules(names):
    return {"LOADEDMODULES": names}


def linked(record, library):
    record["xaltLinkT"] = {"Build_UUID": "built"}
    link = {"uuid": "built", "exec_path": "/tmp/a.out", "link_program": "gcc"}
    return [record, {"resultT": link, "linkA": [[library, "0"]]}]


def named(name, **fields):
    return lambda n: [job(n, JobName=name, **fields)]


def submitted(line):
    return named("x", SubmitLine=line)


def stepped(name, **fields):
    return lambda n: [job(n), step(f"{n}.0", JobName=name, **fields)]


# Each case gives the rows and records of job n; then category, is_ai, evidence and confidence.
CASES = {
    "executable": (lambda n: [run(n, GMX)], (MD, False, "executable", "high")),
    "package": (lambda n: python(n, "a.py", "numpy", "torch.nn"), ("ai", True, "package", "high")),
    "library": (
        lambda n: [run(n, PYTHON, "b.py", libraries=[TORCH_LIBRARY])],
        ("ai", True, "library", "medium"),
    ),
    "static library": (
        lambda n: linked(run(n, "/home/ann/a.out"), "/opt/lib/liblammps.a"),
        (MD, False, "library", "medium"),
    ),
    "script": (lambda n: python(n, "/x/run_alphafold.py"), ("ai", True, "script", "high")),
    "python -m": (
        lambda n: [run(n, PYTHON, "-m", "vllm.entrypoints")],
        ("ai", True, "script", "high"),
    ),
    "container": (
        lambda n: python(n, "c.py", env={"APPTAINER_CONTAINER": "/home/ann/pytorch_24.05.sif"}),
        ("ai", True, "container", "medium"),
    ),
    "loaded module": (
        lambda n: [run(n, "/home/ann/a.out", env=modules("gcc/13:vasp6/6.4"))],
        (DFT, False, "module", "low"),
    ),
    "modules that disagree": (
        lambda n: [run(n, "/home/ann/a.out", env=modules("vasp/6:gromacs/2025"))],
        UNKNOWN,
    ),
    "a framework's module, and no Python": (
        lambda n: [run(n, "/home/ann/a.out", env=modules("pytorch/2.5"))],
        UNKNOWN,
    ),
    "a module, and only system tools": (
        lambda n: [run(n, "/usr/bin/gzip", env=modules("gromacs/2025"))],
        UNKNOWN,
    ),
    "a module, and a program of the system": (
        lambda n: [run(n, "/usr/bin/emacs", env=modules("gromacs/2025"))],
        UNKNOWN,
    ),
    "a module, and other packages": (
        lambda n: python(n, "j.py", "requests", env=modules("pytorch/2.5")),
        UNKNOWN,
    ),
    "a module, where no packages are recorded": (
        lambda n: python(n, "k.py", env=modules("ai/PyTorch/2.5")),
        ("ai", True, "module", "low"),
    ),
    "a module of a library that was not linked": (
        lambda n: [run(n, "/home/ann/a.out", env=modules("tensorrt/10"))],
        UNKNOWN,
    ),
    "a module beside what really ran": (
        lambda n: [*python(n, "l.py", "torch"), run(n, "/home/ann/x", env=modules("vasp/6"))],
        ("ai", True, "package", "high"),
    ),
    "a library that came with PyTorch": (
        lambda n: [run(n, "/home/ann/a.out", libraries=["/e/site-packages/torch/lib/libgomp.so"])],
        UNKNOWN,
    ),
    "a script named like a launcher": (
        lambda n: python(n, "hydra_train.py", "torch"),
        ("ai", True, "package", "high"),
    ),
    "a script named like a program": (lambda n: python(n, "lmp_forecast.py"), UNKNOWN),
    "JAX, which may be either": (lambda n: python(n, "m.py", "numpy", "jax"), UNKNOWN),
    "a language model beside a field's library": (
        lambda n: python(n, "n.py", "pyhmmer", "transformers"),
        ("ai", True, "package", "high"),
    ),
    "a start record just after the job's end": (
        lambda n: [run(n, GMX, start=3602, end=None)],
        (MD, False, "executable", "low"),
    ),
    "a moment of NumPy, and nothing else recorded": (
        lambda n: python(n, "o.py", "numpy", end=5),
        ("general_numerics", False, "package", "low"),
    ),
    "a launcher's options": (
        submitted("sbatch --wrap=mpirun -np $N -wdir /x/orca --mca btl self -genv A b pw.x"),
        (DFT, False, "submit_line", "low"),
    ),
    "inline code": (submitted("sbatch --wrap=python -c import os; star = 3"), UNKNOWN),
    "a container's folder": (submitted("srun apptainer exec -B /x --nv /img/orca ./own"), UNKNOWN),
    "a program in a container": (
        submitted("srun apptainer exec --nv --bind /x /img/base.sif gmx mdrun"),
        (MD, False, "submit_line", "low"),
    ),
    "a framework's module, and Perl": (
        lambda n: [run(n, "/usr/bin/perl", "a.pl", env=modules("tensorrt/10"))],
        UNKNOWN,
    ),
    "an interpreter's options": (
        stepped("python", SubmitLine="srun python -W ignore -X dev -m vllm.serve"),
        ("ai", True, "submit_line", "medium"),
    ),
    "a container of Pyxis": (
        stepped("python", SubmitLine="srun --container-image=nvcr.io#nvidia/pytorch:24 python a"),
        ("ai", True, "submit_line", "low"),
    ),
    "an acronym that is no plural": (named("x", Account="ice"), UNKNOWN),
    "a later override that leaves AI open": (
        lambda n: [job(n, Account="class"), run(n, "/opt/apps/bin/lmp")],
        ("interactive", None, "override", "high"),
    ),
    "a later override that denies AI": (
        lambda n: [job(n, User="di"), run(n, "/opt/apps/bin/lmp", user="di")],
        ("unknown", False, "override", "high"),
    ),
    "a simulation that links PyTorch": (
        lambda n: [run(n, GMX, libraries=[TORCH_LIBRARY], env=modules("pytorch/2.5"))],
        (MD, False, "executable", "high"),
    ),
    "Python alone": (lambda n: python(n, "train.py"), UNKNOWN),
    "NumPy only, whatever the names say": (
        lambda n: [
            job(n, JobName="pytorch"),
            *python(n, "d.py", "numpy", env=modules("pytorch/2.5")),
        ],
        ("general_numerics", False, "package", "medium"),
    ),
    "a user named torch": (
        lambda n: [
            job(n, User="torch", JobName="torch", SubmitLine="sbatch /home/torch/torch.sh"),
            run(
                n, "/home/torch/bin/python3", "/home/torch/e.py", libraries=["/home/torch/libm.so"]
            ),
        ],
        UNKNOWN,
    ),
    "a folder named amber": (
        lambda n: [
            job(n, WorkDir="/scratch/amber", SubmitLine="sbatch -D /scratch/amber /amber/go.sh"),
            run(n, "/scratch/amber/bin/a.out", "/scratch/amber"),
        ],
        UNKNOWN,
    ),
    "a job named after its group": (named("vasp-meeting", Account="vasp-lab"), UNKNOWN),
    "a name inside a word": (named("vaspiration"), UNKNOWN),
    "a name with two fields": (named("vasp_vs_lammps"), UNKNOWN),
    "options and arguments": (submitted("sbatch -J orca --chdir /x/star go.sh gmx"), UNKNOWN),
    "job name": (named("relax_VASP6"), (DFT, False, "job_name", "low")),
    "batch script": (submitted("sbatch -N 2 ~/namd.slurm"), (MD, False, "submit_line", "low")),
    "wrapped command": (
        submitted("sbatch -A x --exclusive --wrap=cd /a && mpirun -np 4 pw.x -i a"),
        (DFT, False, "submit_line", "low"),
    ),
    "step name": (stepped("pmemd.cuda"), (MD, False, "step_name", "medium")),
    "step's command": (
        stepped("python", SubmitLine="srun -n2 python -u -m torch.distributed.run a.py"),
        ("ai", True, "submit_line", "medium"),
    ),
    "step of Python alone": (stepped("python3"), UNKNOWN),
    "terminal": (submitted("srun --pty /bin/bash"), ("interactive", None, "submit_line", "low")),
    "notebook that trains": (
        lambda n: [*python(n, "/x/jupyter-lab"), *python(n, "k", "torch", start=60, end=1800)],
        ("ai", True, "package", "high"),
    ),
    "several applications": (
        lambda n: [
            run(n, "/usr/bin/bash"),
            *(run(n, GMX, start=start, end=start + 1000) for start in (0, 1000)),
            *python(n, "f.py", "torch", start=2000, end=3500),
            run(n, SAMTOOLS, start=3500, end=3502, probability=0.1),
        ],
        (MD, False, "executable", "high"),
    ),
    "the one that used the GPU": (
        lambda n: [run(n, SAMTOOLS, end=2500), run(n, GMX, start=2500, num_gpus=1)],
        (MD, False, "executable", "high"),
    ),
    "a driver around a simulation": (
        lambda n: [*python(n, "g.py", "numpy"), run(n, GMX, start=5, end=3000)],
        (MD, False, "executable", "high"),
    ),
    "a moment of a known tool": (
        lambda n: [run(n, "/home/ann/own", end=3590), run(n, SAMTOOLS, start=3590)],
        UNKNOWN,
    ),
    "killed, like finished runs": (
        lambda n: python(n, "a.py", end=None),
        ("ai", True, "other_runs", "medium"),
    ),
    "killed, like another user's runs": (
        lambda n: [job(n, User="bob"), *python(n, "a.py", end=None, user="bob")],
        UNKNOWN,
    ),
    "description": (named("x", Account="vision"), ("ai", True, "project_description", "low")),
    "field of science": (named("x", Account="genes"), (BIO, False, "project_description", "low")),
    "description of two fields": (named("x", Account="both"), UNKNOWN),
    "a phrase inside a word": (named("x", Account="rain"), UNKNOWN),
    "description against a name": (
        named("vasp", Account="vision"),
        (DFT, False, "job_name", "low"),
    ),
    "the site's application": (
        lambda n: [run(n, "/sw/quake_v2")],
        ("seismology", False, "executable", "high"),
    ),
    "the site's name for a known one": (stepped("mdrun_local"), (MD, False, "step_name", "medium")),
    "override of an application": (
        lambda n: [run(n, "/opt/apps/bin/Lmp")],
        ("ai", True, "override", "high"),
    ),
    "override of an account": (
        lambda n: [job(n, Account="class"), run(n, GMX)],
        ("interactive", None, "override", "high"),
    ),
    "override of a job of which nothing is known": (
        named("fit_[50%]"),
        (BIO, False, "override", "high"),
    ),
    "override of one user's script": (
        lambda n: [job(n, User="cy"), *python(n, "train.py", user="cy")],
        ("ai", True, "override", "high"),
    ),
    "override of bare Python": (
        lambda n: [job(n, JobName="fit"), step(f"{n}.0", JobName="python")],
        ("ai", True, "override", "high"),
    ),
    "override of bare Python, where XALT saw more": (
        lambda n: [
            job(n, JobName="fit"),
            step(f"{n}.0", JobName="python"),
            *python(n, "i.py", "numpy"),
        ],
        ("general_numerics", False, "package", "medium"),
    ),
    "own package": (
        lambda n: python(n, "h.py", "torch", folder="/home/ann/.local"),
        ("ai", True, "package", "high"),
    ),
    "staff's folder in a home": (lambda n: [run(n, "/home/staff/bin/x")], UNKNOWN),
    "unlisted folder": (lambda n: [run(n, "/optional/x")], UNKNOWN),
    "large and unknown": (
        lambda n: [job(n, AllocTRES=GPU.format(4)), run(n, "/home/ann/big")],
        UNKNOWN,
    ),
    "small and unknown": (named("mystery", AllocTRES=GPU.format(1)), UNKNOWN),
}
NUMBERS = {name: number for number, name in enumerate(CASES, 1)}

PROJECTS = """account,title,description,field of science,start date,end date,gpu hours
vision,Seeing,Deep-learning for microscopes,Climate,2025-01-01,2025-12-31,10
genes,Flies,Wings,Genomics,2025-01-01,2025-12-31,10
both,Both,Machine learning for climate models,,2025-01-01,2025-12-31,10
ice,Ice,Mass loss of the AIS,,2025-01-01,2025-12-31,10
rain,Rain in Spain,Said to maintain the plain,,2025-01-01,2025-12-31,10
"""
CATALOGUE = """
[categories.seismology]
is_ai = false

[applications.Quake]
category = "Seismology"
executables = ["quake_v*"]

[applications.gromacs]
executables = "mdrun_local"
"""
OVERRIDES = """executable,application,account,user,job_name,category,is_ai,note
lmp,,,,,bioinformatics,,
/opt/apps/*,lammps,,,,ai,,learned potentials
,,class,,,interactive,,
,,,,FIT_[*%],bioinformatics,,
,train.py,,cy,,,yes,
,python,,,fit,ai,,
,,,di,,,no,
,own,,,,,,not decided yet
"""


@pytest.fixture(scope="module")
def lake(new_site):
    site = new_site(settings='[workflows]\nsystem_paths = ["/usr", "/opt/", "/home/staff"]\n')
    (site.lake.root / "applications.toml").write_text(CATALOGUE)
    (site.lake.root / "overrides.csv").write_text(OVERRIDES)
    rows, records = [], []
    for name, (make, _) in CASES.items():
        made = make(NUMBERS[name])
        rows += [item for item in made if "JobID" in item] or [job(NUMBERS[name])]
        records += [item for item in made if "JobID" not in item]
    return site.add(dump(*rows), json_lines(*records), PROJECTS)


def of_case(lake, name, table="fct_job_workflows"):
    joined = f"{table} as found join fct_jobs using (job_key)"
    return lake.rows(f"select found.* from {joined} where job_id = '{NUMBERS[name]}' order by all")


@pytest.mark.parametrize("name", CASES)
def test_the_category_and_its_evidence(lake, name):
    [workflow] = of_case(lake, name)
    assert pick(workflow, "workflow_category", "is_ai", "evidence", "confidence") == CASES[name][1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("executable", ("GROMACS", False, "system")),
        ("package", ("PyTorch", True, "system")),
        ("own package", ("PyTorch", True, "user")),
        ("container", ("PyTorch", True, "user")),
        ("Python alone", ("train.py", True, "system")),
        ("a folder named amber", ("a.out", False, "user")),
        ("staff's folder in a home", ("x", False, "system")),
        ("unlisted folder", ("x", False, None)),
        ("step of Python alone", ("Python", True, None)),
        ("job name", ("VASP", None, None)),
        ("description", (None, None, None)),
    ],
)
def test_the_language_and_who_installed_it(lake, name, expected):
    [workflow] = of_case(lake, name)
    assert pick(workflow, "application", "is_python", "install_type") == expected


def test_each_application_of_a_job_has_its_weighted_runs(lake):
    found = of_case(lake, "several applications", "fct_job_applications")
    columns = ("application", "is_main", "recorded_run_count", "run_count", "run_seconds")
    assert [pick(row, *columns) for row in found] == [
        ("GROMACS", True, 2, 2, 2000),
        ("PyTorch", False, 1, 1, 1500),
        ("SAMtools", False, 1, 10, 20),
    ]
    assert pick(*of_case(lake, "several applications"), "application_count", "is_mixed") == (
        3,
        True,
    )


def test_a_loaded_module_makes_no_job_mixed(lake):
    assert not of_case(lake, "a module beside what really ran")[0]["is_mixed"]


def test_the_last_override_wins_and_is_quoted(lake):
    [workflow] = of_case(lake, "override of an application")
    [its_run] = of_case(lake, "override of an application", "fct_application_runs")
    assert workflow["evidence_detail"] == its_run["evidence_detail"] == "line 3: learned potentials"


def test_the_review_list_is_ranked_by_gpu_hours(lake):
    query = "select application, job_name, allocated_gpu_hours from rpt_unknown_applications"
    assert lake.values(f"{query} order by review_rank limit 2") == [
        ("big", None, 4),
        (None, "mystery", 1),
    ]


def test_no_attempt_counts_twice_among_the_applications(lake):
    named_count = lake.row("select count(application) as n from fct_job_workflows")["n"]
    totals = "select sum(main_attempt_count), sum(allocated_cpu_hours), sum(allocated_gpu_hours)"
    assert lake.values(f"{totals} from dim_applications") == [(named_count, named_count, 4)]
