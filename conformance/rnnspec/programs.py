"""Checks each variant that a program offers through the protocol."""

from rnnspec.examination import Examination, quietly
from rnnspec.loading.pulse import Fatal
from rnnspec.report import Result
from rnnspec.settings import UsageError
from rnnspec.targets import command


def check_program(examination: Examination) -> list[Result]:
    settings, pulse, results = examination.settings, examination.pulse, []
    try:
        program = command.Program(examination.target, settings.timeout)
        try:
            for make in command.offers(program.exchange(None), settings.variant):
                if pulse.dead:
                    program.close()
                    program = command.Program(examination.target, settings.timeout)
                    program.exchange(None)
                with quietly():
                    results.append(examination.judge(make(program, pulse)))
        finally:
            program.close()
    except (UsageError, Fatal) as error:
        results.append(examination.error(str(error)))
    return results
