import type { Settings } from '../core/settings/index.ts';
import type { KubeObject } from '../kube/objects.ts';

/** kluctl's labels and annotations. With them, the filters also work on a live object whose manifest is gone. */
export const tagLabelPrefix = 'kluctl.io/tag-';
export const itemFolderAnnotation = 'kluctl.io/deployment-item-dir';
export const skipDeleteIfTagsAnnotation = 'kluctl.io/skip-delete-if-tags';

type Filters = Settings['apply'];

export interface FilterInput {
  tags: string[];
  /** Relative to the manifests folder. */
  folder?: string;
}

export const hasTagFilter = ({ includeTags, excludeTags }: Filters): boolean =>
  includeTags.length + excludeTags.length > 0;

export const isWithin = (folder: string | undefined, parent: string): boolean =>
  `${folder}/`.startsWith(parent.replace(/^\.\//, '').replace(/\/*$/, '/'));

/** An exclusion always wins. If there are inclusions, one must match. */
export function passesFilters({ tags, folder }: FilterInput, filters: Filters): boolean {
  const matches = (someTags: string[], folders: string[]): boolean =>
    someTags.some((tag) => tags.includes(tag)) || folders.some((parent) => isWithin(folder, parent));
  const { includeTags, includeDirs, excludeTags, excludeDirs } = filters;
  if (matches(excludeTags, excludeDirs)) return false;
  return includeTags.length + includeDirs.length === 0 || matches(includeTags, includeDirs);
}

export const filterInputOf = ({ metadata }: KubeObject): FilterInput => ({
  tags: Object.entries(metadata.labels ?? {}).flatMap(([key, tag]) => (key.startsWith(tagLabelPrefix) ? tag : [])),
  folder: metadata.annotations?.[itemFolderAnnotation],
});
