import { fileURLToPath } from 'node:url';
import { readObjects } from '../kube/object-files.ts';
import type { AnyObject } from '../kube/objects.ts';

/** The objects of a YAML or JSON file, or of all those below a folder. */
export const loadObjects = (path: string | URL): AnyObject[] =>
  readObjects(path instanceof URL ? fileURLToPath(path) : path, '.').map(({ object }) => object);
