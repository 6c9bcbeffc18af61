"""A job that is made by importing paths."""

from planted import Job, pick


class Imported(Job):
    warnings = ()

    def more(self, *args, status=0, **options):
        """Imports into this job, and keeps what the import warned of."""
        done = self.client.run("import", *args, "--job", self.name, status=status, **options)
        self.message = done.stderr
        self.warnings = [line for line in done.stderr.splitlines() if "warning:" in line]
        return self

    def by_rank(self, view, column, *args):
        return dict(pick(self(view, *args), "rank", column))

    def warned(self, *words):
        return any(all(word in line for word in words) for line in self.warnings)
