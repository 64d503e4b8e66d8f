import { printProblem } from '../core/terminal.ts';
import { loadProject, type Project } from '../project/load.ts';

/** Loads a project, and prints its warnings. */
export async function loadWithWarnings(folder: string): Promise<Project> {
  const project = await loadProject(folder);
  for (const warning of project.warnings) printProblem('warning', warning);
  return project;
}
