"""Checks each variant that a program offers through the protocol."""

from rnnspec.calling import command
from rnnspec.judging.results import Result
from rnnspec.loading.heartbeat import Fatal
from rnnspec.running.examination import Examination, quietly
from rnnspec.standard.choices import UsageError


def check_program(examination: Examination) -> list[Result]:
    settings, heartbeat, results = examination.settings, examination.heartbeat, []
    try:
        program = command.Program(examination.target, settings.timeout)
        try:
            for make in command.offers(program.exchange(None), settings.variant):
                if heartbeat.dead:
                    program.close()
                    program = command.Program(examination.target, settings.timeout)
                    program.exchange(None)
                with quietly():
                    results.append(examination.judge(make(program, heartbeat)))
        finally:
            program.close()
    except (UsageError, Fatal) as error:
        results.append(examination.error(str(error)))
    return results
