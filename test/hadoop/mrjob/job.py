# Stands in for a program written with mrjob. It is called as mrjob calls one, and its lines are JSON, a tab and JSON.
import itertools, json, sys

step, role, raw = sys.argv[1], sys.argv[2], sys.argv[3:]


def emit(key, value):
    print(f"{json.dumps(key)}\t{json.dumps(value)}")


def groups():
    pairs = ([json.loads(field) for field in line.split("\t", 1)] for line in sys.stdin)
    return ((key, [value for _, value in group]) for key, group in itertools.groupby(pairs, lambda pair: pair[0]))


if (step, role) == ("--step-num=0", "--mapper"):
    import words  # From the zip file that the wrapper puts on PYTHONPATH.

    path, uri = raw
    skipped = open("stop.txt").read().split() + open("more/stop.txt").read().split()
    print(f"reporter:counter:Files,{uri.rsplit('/')[-1]},1", file=sys.stderr)
    for word in words.split(open(path).read()):
        if word == "boom":
            print("12:00 ERROR job: about to fail", file=sys.stderr)
            raise ValueError("a word went \x1b[31mboom")
        if word not in skipped:
            emit(word, 1)
elif step == "--step-num=0":
    for word, counts in groups():
        emit(word, sum(counts))
elif role == "--mapper":
    for word, [count] in groups():
        emit(word[0], [count, word])
else:
    for letter, values in groups():
        emit(letter, values)
