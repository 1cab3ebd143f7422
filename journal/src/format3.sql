-- The tables are those of format 2. Facts and replay records have new kinds, and a checkpoint has another shape.
DELETE FROM checkpoints;
