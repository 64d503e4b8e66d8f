export { callThroughApiServer, probe } from './canary.ts';
export { applyPause, type DesiredRegistration, readRegistration, register, unregister } from './configurations.ts';
export * from './resources.ts';
