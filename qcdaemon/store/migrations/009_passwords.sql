ALTER TABLE account ADD COLUMN set_by_admin INTEGER;  -- its password was, so its owner must replace it before signing
